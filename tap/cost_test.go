package tap_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

const keyedByAt = `{"collections": {"c": {"replication_key": "at"}}}`

func (p *pipeline) insertEach(first, count int, document func(n int) bson.M) {
	documents := make([]any, count)
	for i := range documents {
		documents[i] = document(first + i)
	}
	p.Insert("c", documents...)
}

func (p *pipeline) emitsAtMost(most int) {
	p.t.Helper()
	if count := len(p.run().Records()); count == 0 || count > most {
		p.t.Errorf("the run emitted %d records, not 1 to %d", count, most)
	}
}

func TestOneOutlierDoesNotMakeEachInsertCostAWindow(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"_id": `{}`, "replication key": keyedByAt} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, config)
			inSeconds := func(n int) bson.M { return bson.M{"_id": 1_700_000_000 + n, "at": 1_700_000_000 + n} }
			p.Insert("c", bson.M{"_id": 1.7e12, "at": 1.7e12})
			p.insertEach(0, 12_000, inSeconds)
			p.run()
			next := 12_000
			for _, count := range []int{3000, 300, 1} {
				p.insertEach(next, count, inSeconds)
				p.emitsAtMost(count + 10)
				next += count
			}
			p.target.Mirrors(t, p.Database, "c")
			Equal(t, true, p.bookmark("c", `positions.#(type=="number").count`).Int() < 11_000)
		})
	}
}

func TestOneEditDoesNotCostAWindow(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]func(n int) any{
		"epoch seconds": func(n int) any { return 1_700_000_000 + n },
		"text":          func(n int) any { return fmt.Sprintf("2024-%06d", n) },
		"none":          func(n int) any { return map[bool]any{true: n}[n > 20_000] },
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, keyedByAt)
			p.insertEach(0, 15_000, func(n int) bson.M { return bson.M{"_id": n, "at": key(n)} })
			p.run()
			p.Update("c", `{"_id": 14000}`, bson.M{"$set": bson.M{"at": key(30_000)}})
			p.emitsAtMost(15_000 / 50)
			p.Update("c", `{"_id": 14001}`, `{"$set": {"edited": true}}`)
			p.emitsAtMost(15_000 / 50)
			Equal(t, 0, len(p.mirrors("c").Records()))
		})
	}
}

func TestEditsByAnIndexedKeyFetchFewOtherDocuments(t *testing.T) {
	p := setup(t, keyedByAt)
	start := time.Now().Add(-1000 * time.Hour)
	p.insertEach(0, 40_000, func(n int) bson.M {
		return bson.M{"_id": n, "at": start.Add(time.Duration(n) * time.Minute), "pad": strings.Repeat("x", 800)}
	})
	p.Command(`{"createIndexes": "c", "indexes": [{"key": {"at": 1, "_id": 1}, "name": "at"}]}`)
	p.run()
	p.Update("c", `{"_id": {"$mod": [20, 0]}}`, `{"$currentDate": {"at": true}}`)
	if examined := p.documentsExamined(); examined >= 4*2000 {
		t.Errorf("2,000 edits had the server fetch %d documents", examined)
	}
	p.target.Mirrors(t, p.Database, "c")
}

func TestAnUpdateThatALaterEventOverwritesIsLeftOut(t *testing.T) {
	p := setup(t, logBased)
	p.Fill("c", 0, 2, 20_000)
	p.run()
	withEvents := p.fork(`{"event_fields": ["update_description"]}`)
	withEvents.run()
	for range 300 {
		p.Update("c", `{}`, `{"$inc": {"n": 1}}`)
	}
	p.Delete("c", `{"_id": 1}`)
	p.emitsAtMost(10)
	p.target.Mirrors(t, p.Database, "c")
	Equal(t, 601, len(withEvents.run().Records()))
}

func TestNoEventIsLeftOutUnlessTheKeyIsTheID(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"a renamed key": `{"log_based_key": "replication_key", "stream_maps": {"c": {"event": "replication_key", "__key_properties__": ["event"]}}}`,
		"a longer key":  `{"stream_maps": {"c": {"__key_properties__": ["object_id", "cluster_time"]}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, logBased)
			p.set(config)
			p.Fill("c", 0, 1, 0)
			p.run()
			for n := range 3 {
				p.Replace("c", `{"_id": 0}`, bson.M{"n": n})
			}
			Equal(t, 3, len(p.run().Records()))
		})
	}
}

func TestALookupInAClusteredCollectionExaminesOnlyItsDocuments(t *testing.T) {
	p := setup(t, logBased)
	if p.AtLeast(7) { // before that, the server scans one for any query
		p.Command(`{"create": "c", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}`)
	}
	p.Fill("c", 0, 5000, 0)
	p.run()
	p.Update("c", `{"_id": {"$in": [10, 4990]}}`, `{"$set": {"n": 1}}`)
	examined := 0
	for _, query := range p.profile() {
		if !strings.Contains(query.Command.String(), "$changeStream") && query.Command.Lookup("getMore").IsZero() {
			examined += query.DocsExamined
		}
	}
	Equal(t, true, examined >= 2 && examined <= 6)
	p.Update("c", `{"_id": {"$lt": 250}}`, `{"$set": {"n": 2}}`)
	p.mirrors("c")
}

func TestManyDatabasesShareOnePassOverTheOplog(t *testing.T) {
	t.Parallel()
	NeedsServers(t)
	cluster, err := testserver.ReplicaSet(1) // its counters are the test's alone
	Check(t, err)
	defer cluster.Close()
	p := newPipeline(t, cluster, logBased)
	delete(p.config, "database")
	p.config["databases"] = []string{"tenant*"}
	write := func(database string, documents ...any) {
		_, err := cluster.Client.Database(database).Collection("c").InsertMany(t.Context(), documents)
		Check(t, err)
	}
	for n := range 12 {
		write(fmt.Sprint("tenant", n), bson.M{"_id": -1})
	}
	p.run()
	for id := range 50 {
		for n := range 12 {
			write(fmt.Sprint("tenant", n), bson.M{"_id": id, "n": n})
		}
		write("other", bson.M{"_id": id})
	}
	Check(t, cluster.Client.Database("tenant0").Drop(t.Context()))
	write("tenant0", bson.M{"_id": "new"})
	examined := func() int64 {
		status, err := cluster.Client.Database("admin").RunCommand(t.Context(), bson.M{"serverStatus": 1}).Raw()
		Check(t, err)
		return status.Lookup("metrics", "queryExecutor", "scannedObjects").AsInt64()
	}
	before := examined()
	p.run()
	if entries := examined() - before; entries > 3*650 {
		t.Errorf("650 writes had the server read %d entries", entries)
	}
	Equal(t, []string{`{"_id":"new"}`}, p.target.Live("tenant0_c"))
	Equal(t, 51, len(p.target.Live("tenant11_c")))
	Contains(t, p.target.Live("tenant11_c")[50], `"n":11`)
}

func TestAnIdleSmallCollectionCostsOneQuery(t *testing.T) {
	p := setup(t, `{}`)
	p.Insert("c", bson.M{"_id": bson.NewObjectID()}, `{"_id": 1}`, `{"_id": 2}`)
	p.run()
	queries := 0
	for _, query := range p.profile() {
		if name, _ := query.Command.Index(0).Value().StringValueOK(); name == "c" {
			queries++
		}
	}
	Equal(t, 1, queries)
}

func TestMovePrimaryIsNamedAsAReasonForASnapshot(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, Sharded(t), logBased)
	p.Admin(`{"enableSharding": "$DB", "primaryShard": "shard0"}`)
	p.Fill("c", 0, 3, 0)
	p.run()
	p.Admin(`{"movePrimary": "$DB", "to": "shard1"}`)
	p.Delete("c", `{"_id": 1}`)
	if log := p.mirrors("c").Log; strings.Contains(log, "new snapshot") {
		Contains(t, log, "movePrimary")
	}
}

// Ids in no order and edits under a key leave most buckets unchanged, and those must hide nothing.
func TestNoChangeHidesInTheBucketsThatAreSkipped(t *testing.T) {
	t.Parallel()
	for seed, config := range []string{`{}`, keyedByAt} {
		t.Run(config, func(t *testing.T) {
			p, r, next := setup(t, config), NewRandom(seed), 0
			document := func(int) bson.M {
				next++
				return bson.M{
					"_id": Pick[any](r, next+r.IntN(300)*10_000, fmt.Sprintf("k%04d-%d", r.IntN(next+100), next)),
					"at":  Pick[any](r, r.IntN(next+100), fmt.Sprint(r.IntN(next+100)), nil, bson.A{r.IntN(100), "x"}),
				}
			}
			p.insertEach(0, 1500, document)
			for round := range 25 {
				p.insertEach(0, 1+r.IntN(1<<r.IntN(5)), document)
				if config == keyedByAt {
					p.Update("c", bson.M{"at": r.IntN(1500)}, bson.M{"$set": bson.M{"round": round, "at": r.IntN(3000)}})
				}
				if p.mirrors("c"); round%5 == 0 {
					Equal(t, 0, len(p.run().Records()))
				}
			}
		})
	}
}

func TestSmallCollectionsShareAQuery(t *testing.T) {
	p := setup(t, `{}`)
	var names []string
	for n := range 60 {
		names = append(names, fmt.Sprint("c", n))
		p.Command(fmt.Sprintf(`{"create": "c%d"}`, n))
		if n%10 > 0 {
			p.Fill(names[n], n, n, 0)
		}
	}
	p.mirrors(names...)
	queries := 0
	for _, query := range p.profile() {
		if name, _ := query.Command.Index(0).Value().StringValueOK(); slices.Contains(names, name) {
			queries++
		}
	}
	Equal(t, 2, queries)

	p.Insert("c0", `{"_id": "text"}`)
	p.Insert("c17", `{"_id": 1}`)
	p.Fill("c58", 1000, 200, 0)
	p.Insert("c59", `{"_id": 500}`)
	p.mirrors(names...)
}
