package tap_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestALongBacklogArrivesAsFromOneCursor(t *testing.T) {
	p := setup(t, audit)
	p.Fill("c", -1, 1, 0)
	p.entry("c")
	p.run()
	oneCursor := p.fork(`{"max_parallelism": 1}`)
	oneCursor.state = p.state
	random, next := NewRandom(1), 0
	for burst := range 40 {
		count := Pick(random, 1, 30, 1500)
		p.Fill("c", next, count, Pick(random, 10, 500, 3000))
		p.Update("c", bson.M{"_id": bson.M{"$gte": next + count - 20}}, `{"$inc": {"edits": 1}}`)
		next += count
		if burst%13 == 12 {
			p.Command(`{"dropDatabase": 1}`)
			time.Sleep(time.Second)
		}
	}
	p.set(`{"max_parallelism": 4}`)
	p.afterRecords(next/3, func() { p.KillCursors() })
	Equal(t, oneCursor.run().Column("replication_key"), p.run().Column("replication_key"))
	p.emits()
}

func TestALongBacklogOfUpdatesLeavesTheTargetEqual(t *testing.T) {
	t.Parallel()
	for name, filter := range map[string]string{"whole": `{}`, "filtered": `{"edits": {"$ne": 2}}`} {
		t.Run(name, func(t *testing.T) {
			p, random := newPipeline(t, OneNode(t), logBased), NewRandom(2)
			p.set(`{"collections": {"a": {"filter": ` + filter + `}}}`)
			// The documents of b are too large for a slice to look them all up ahead.
			p.Fill("a", 0, 3000, 10)
			p.Fill("b", 0, 300, 20_000)
			p.run()
			edit := func(rounds int) {
				for range rounds {
					name, count := Pick(random, "a", "a", "b"), 3000
					if name == "b" {
						count = 300
					}
					from := random.IntN(count)
					p.Update(name, bson.M{"_id": bson.M{"$gte": from, "$lt": from + count/10}},
						bson.M{"$inc": bson.M{"edits": 1}, "$set": bson.M{"note": strings.Repeat(fmt.Sprint(from), 300)}})
					p.Delete(name, bson.M{"_id": from})
				}
			}
			edit(80)
			p.afterRecords(4000, func() { edit(5) })
			p.run()
			p.run()
			Equal(t, p.Documents("a", filter), p.target.Live("a"))
			p.target.Mirrors(t, p.Database, "b")
		})
	}
}
