package main

import (
	"fmt"
	"math/rand/v2"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/testserver"
)

func (b *bench) idleRuns() {
	t := b.table("Discovery and idle runs", "Work", "This tap", "Python tap", "Python ÷ this")
	for _, count := range []int{50, 200, 2000} {
		for _, method := range []string{"discovery", "INCREMENTAL", "LOG_BASED"} {
			name := fmt.Sprintf("%s, %d collections", method, count)
			if !t.wants(name) {
				continue
			}
			j := b.load(smallCollections(b.scaled(count)))
			j.lines = 0
			var ours, theirs usage
			switch method {
			case "discovery":
				discover := func(name, program string) usage {
					return b.time(b.contender(name, j, program, "--config", b.file(j.config(nil)), "--discover"))
				}
				ours, theirs = discover("tap", b.tap), discover(python, must(testserver.Tool("python-tap")))
			case "INCREMENTAL":
				// Each goes on from its own state: ours is larger, and would slow the Python tap.
				own := j
				own.state, _ = sync(b.ours(j))
				if ours = b.time(b.ours(own)); !b.skip.MatchString(python) {
					j.state, _ = sync(b.python(j))
					theirs = b.time(b.python(j))
				}
			default:
				j.method = method
				_, j.state = b.tokenState(j.database)
				if count == 50 { // it waits a second on each
					theirs = b.time(b.python(j))
				}
				j.state, _ = sync(b.ours(j))
				ours = b.time(b.ours(j))
			}
			t.row(name, ours, theirs, ratio(theirs, ours))
		}
	}
	for _, count := range []int{50_000, 500_000} {
		if name := fmt.Sprintf("INCREMENTAL, %d old ObjectIds", count); t.wants(name) {
			j := b.load(b.orders(count))
			j.state, _ = sync(b.ours(j))
			j.lines = 0
			t.row(name, b.time(b.ours(j)), usage{}, "–")
		}
	}
}

// lateInserts counts what INCREMENTAL emits when 100 documents join 50,000.
func (b *bench) lateInserts() {
	t := b.table("Rows emitted per row inserted, for 100 added to 50,000", "Ids", "In order", "One of them late")
	const added = 100
	for _, kind := range []struct {
		name string
		id   func(*rand.Rand, int) any
	}{
		{"ObjectId, 10 a second", oldObjectID}, {"integer", integerID}, {"UUID", uuidID}, {"random string", stringID},
	} {
		if !t.wants(kind.name) {
			continue
		}
		data, r := dataset{"late", 1, b.scaled(50_000), kind.id, tiny}, rand.New(rand.NewPCG(7, 8))
		j, collection := b.load(data), b.client.Database(data.database).Collection("c0")
		j.state, _ = sync(b.ours(j))
		cells := []any{kind.name}
		// The first round leaves a gap, which the second fills.
		for _, first := range []int{data.documents + 1, data.documents + added + 1} {
			for n := first; n < first+added; n++ {
				at := n
				if n == data.documents+2*added {
					at = data.documents
				}
				must(collection.InsertOne(ctx, bson.M{"_id": kind.id(r, at)}))
			}
			var records int
			j.state, records = sync(b.ours(j))
			cells = append(cells, float64(records)/added)
		}
		t.row(cells...)
	}
}
