package tap_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

// flipStatuses moves documents back and forth in the index on status, until the test ends.
func (p *pipeline) flipStatuses(matching int) {
	var writer sync.WaitGroup
	writer.Go(func() {
		for random := NewRandom(1); p.t.Context().Err() == nil; {
			from := random.IntN(matching)
			_, _ = p.Collection("c").UpdateMany(context.Background(),
				bson.M{"_id": bson.M{"$gte": from, "$lt": from + 300}, "status": bson.M{"$ne": "closed"}},
				Doc(`[{"$set": {"status": {"$cond": [{"$eq": ["$status", "open"]}, "paid", "open"]}}}]`))
		}
	})
	p.t.Cleanup(writer.Wait)
}

func TestAScanSeesDocumentsThatMoveInAnIndex(t *testing.T) {
	t.Parallel()
	const filter = `{"status": {"$in": ["open", "paid"]}}`
	for name, cluster := range map[string]*testserver.Cluster{"replica set": OneNode(t), "standalone": Standalone(t)} {
		t.Run(name, func(t *testing.T) {
			const others, matching = 30_000, 12_000
			p := newPipeline(t, cluster, `{"filter_collections": "c", "collections": {"c": {"filter": `+filter+`}}}`)
			// Many others come first by _id, so that the server prefers the index on status.
			p.Fill("c", -others, others+matching, 0)
			p.Update("c", `{}`, `[{"$set": {"at": 1, "status": {"$cond": [{"$lt": ["$_id", 0]}, "closed", "paid"]}}}]`)
			p.Command(`{"createIndexes": "c", "indexes": [{"key": {"status": 1}, "name": "status"}]}`)
			p.Command(`{"create": "view", "viewOn": "c", "pipeline": [{"$match": ` + filter + `}]}`)
			p.flipStatuses(matching)
			for _, config := range []string{
				fullTable, `{}`, `{"filter_collections": "view"}`,
				fmt.Sprintf(`{"collections": {"c": {"filter": %s, "replication_key": "at"}}}`, filter),
			} {
				seen := map[string]bool{}
				for _, id := range p.fork(config).run().Column("object_id") {
					seen[id] = true
				}
				if len(seen) != matching {
					t.Errorf("%s: %d of %d documents", config, len(seen), matching)
				}
			}
		})
	}
}

// profile returns what the server recorded of the queries of one run.
func (p *pipeline) profile() (queries []struct {
	DocsExamined int  `bson:"docsExamined"`
	UsedDisk     bool `bson:"usedDisk"`
	Command      bson.Raw
}) {
	p.Command(`{"profile": 2}`)
	p.run()
	p.Command(`{"profile": 0}`)
	found, err := p.Collection("system.profile").Find(p.t.Context(), bson.M{})
	Check(p.t, err)
	Check(p.t, found.All(p.t.Context(), &queries))
	p.Command(`{"drop": "system.profile"}`)
	return queries
}

func (p *pipeline) documentsExamined() (total int) {
	for _, query := range p.profile() {
		total += query.DocsExamined
	}
	return total
}

func TestAFewMatchesAreFoundByTheirIndex(t *testing.T) {
	p := setup(t, `{"replication_method": "FULL_TABLE", "collections": {"c": {"filter": {"tenant": 7}}}}`)
	p.Fill("c", 0, 20_000, 0)
	p.Update("c", `{}`, `[{"$set": {"tenant": {"$mod": ["$_id", 1000]}, "words": {"$concat": ["w", {"$toString": {"$mod": ["$_id", 1000]}}]}}}]`)
	p.Command(`{"createIndexes": "c", "indexes": [{"key": {"tenant": 1}, "name": "tenant"}, {"key": {"words": "text"}, "name": "words"}]}`)
	if examined := p.documentsExamined(); examined > 5000 {
		t.Fatalf("%d documents were examined for 20", examined)
	}
	Equal(t, p.Documents("c", `{"tenant": 7}`), p.target.Live("c"))

	p.set(`{"replication_method": "LOG_BASED", "collections": {"c": {"filter": {"$text": {"$search": "w8"}}}}}`)
	p.run()
	p.Update("c", `{"_id": 9}`, `{"$set": {"words": "w8"}}`)
	p.run()
	Equal(t, p.Documents("c", `{"words": "w8"}`), p.target.Live("c"))
}

// Atlas's smaller tiers ignore allowDiskUse, and fail a sort that outgrows its memory.
func TestAnIncrementByKeyNeedsNoLargeSort(t *testing.T) {
	t.Parallel()
	NeedsServers(t)
	cluster, err := testserver.Standalone("--setParameter", "internalQueryMaxBlockingSortMemoryUsageBytes=300000")
	Check(t, err)
	t.Cleanup(cluster.Close)
	p := newPipeline(t, cluster, `{"collections": {"c": {"replication_key": "at"}}}`)
	p.Fill("c", 0, 20_000, 1000)
	p.Update("c", `{}`, `[{"$set": {"at": {"$toDate": {"$multiply": [{"$toLong": "$_id"}, 3600000]}}}}]`)
	p.Command(`{"createIndexes": "c", "indexes": [{"key": {"at": 1}, "name": "at"}]}`)
	p.run()
	edit := func(from int) {
		p.Update("c", bson.M{"_id": bson.M{"$gte": from, "$lt": from + 500}}, `{"$currentDate": {"at": true}}`)
	}
	edit(19_000)
	for _, query := range p.profile() {
		if query.UsedDisk || query.DocsExamined > 2000 {
			t.Fatalf("a sort on disk, or %d documents examined for 500: %s", query.DocsExamined, query.Command)
		}
	}
	p.target.Mirrors(t, p.Database, "c")

	// Even the _ids may be too many. The first two aggregations are for the checksums.
	edit(18_000)
	p.Admin(`{"configureFailPoint": "failCommand", "mode": {"skip": 2}, "data": {"failCommands": ["aggregate"], "errorCode": 292}}`)
	p.mirrors("c")
}

func TestAStalledScanOfSecondariesOutlivesAChunkMigration(t *testing.T) {
	t.Parallel()
	NeedsServers(t)
	cluster, err := testserver.Sharded(2)
	Check(t, err)
	t.Cleanup(cluster.Close)
	for _, stream := range []string{"c", "view"} {
		p := newPipeline(t, cluster, `{"replication_method": "FULL_TABLE", "max_parallelism": 1}`)
		p.config["mongodb_connection_string"], p.config["filter_collections"] = cluster.URI+"readPreference=secondaryPreferred", stream
		p.Split("c", "_id")
		p.Fill("c", -6000, 8000, 1000)
		p.Command(`{"create": "view", "viewOn": "c", "pipeline": []}`)
		p.afterRecords(2500, func() {
			p.MoveChunk("c", "_id", "shard1")
			secondary, err := testserver.Direct(member(t, cluster.Shards[0], false))
			Check(t, err)
			defer func() { _ = secondary.Disconnect(t.Context()) }()
			Eventually(t, "the orphans are deleted", func() bool {
				left, _ := secondary.Database(p.Name()).Collection("c").EstimatedDocumentCount(t.Context())
				return left == 6000
			})
		})
		p.mirrors(stream)
	}
}

func TestIDsOfAnyTypeAreReadWithoutExprOnDocumentDBElastic(t *testing.T) {
	p := setup(t, `{}`)
	p.behindDocumentDB("5.0.0", true)
	p.Fill("integers", 0, 3, 0)
	insertRandomIDs(t, p.Collection("mixed"), NewRandom(3), 60)
	p.mirrors("integers", "mixed")
	p.Fill("integers", -2, 2, 0)
	p.mirrors("integers", "mixed")

	whole := p.fork(fullTable)
	whole.pace = everyStep
	out := whole.run()
	for i := len(out.Messages) / 10; i < len(out.Messages); i += 10 {
		resumed := p.fork(fullTable)
		resumed.load(out.Through(i))
		resumed.mirrors("integers", "mixed")
	}
}
