package tap_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

func sharded(t *testing.T, config string) *pipeline {
	t.Parallel()
	return newPipeline(t, Sharded(t), config)
}

func TestThroughMongosAnInsertArrivesInTheNextRun(t *testing.T) {
	p := sharded(t, logBased)
	p.Insert("unsharded", `{"_id": 0}`)
	p.run()
	for i := 1; i <= 3; i++ {
		p.Insert("unsharded", bson.M{"_id": i})
		p.emits(fmt.Sprint(i))
	}
	p.follow(func() { p.Insert("unsharded", `{"_id": 9}`) }, "unsharded")
}

func TestAChangedShardKeyLeavesTheRowLiveAndCurrent(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"plain": `{}`, "pipeline": `{"change_stream_pipeline": [{"$unset": "fullDocument.none"}]}`} {
		t.Run(name, func(t *testing.T) {
			p := sharded(t, logBased)
			p.set(config)
			p.Shard("c", "k")
			p.Insert("c", `{"_id": 1, "k": -1}`, `{"_id": 2, "k": -2}`, `{"_id": 3, "k": 3}`, `{"_id": 4, "k": 4}`, `{"_id": 5, "k": -5}`)
			p.mirrors("c")
			Check(t, p.Transaction(func(ctx context.Context) error {
				for _, move := range [][3]int{{4, 4, 40}, {1, -1, -10}, {2, -2, 20}, {3, 3, -30}, {5, -5, -50}} {
					if _, err := p.Collection("c").UpdateOne(ctx, bson.M{"_id": move[0], "k": move[1]}, bson.M{"$set": bson.M{"k": move[2]}}); err != nil {
						return err
					}
				}
				return nil
			}))
			p.Delete("c", `{"_id": 5}`)
			p.mirrors("c")
		})
	}
}

func TestAChunkMigrationDuringAScanLosesNothing(t *testing.T) {
	p := sharded(t, fullTable)
	p.Split("c", "_id")
	p.Fill("c", -3000, 6000, 1000)
	p.afterRecords(1500, func() { p.MoveChunk("c", "_id", "shard1") })
	Equal(t, 6000, len(p.mirrors("c").Records()))
}

func TestAnIDOnTwoShardsIsAnError(t *testing.T) {
	p := sharded(t, logBased)
	p.Shard("c", "k")
	p.Insert("c", `{"_id": 1, "k": -1}`, `{"_id": 2, "k": -1}`)
	p.run()
	resumed := p.fork(fullTable)
	resumed.pace = everyStep
	resumed.afterRecords(0, func() { resumed.stop() })
	resumed.fails("interrupted")

	p.Insert("c", `{"_id": 1, "k": 1}`)
	for _, attempt := range []*pipeline{p, p.fork(`{}`), p.fork(`{"replication_method": "INCREMENTAL"}`), resumed} {
		attempt.fails("2 shards hold a document with _id 1")
	}
	p.Delete("c", `{"_id": 1, "k": -1}`)
	p.mirrors("c")
}

func TestADroppedShardedDatabaseIsSwept(t *testing.T) {
	p := sharded(t, logBased)
	p.Shard("c", "_id")
	p.Fill("c", -2, 4, 0)
	p.entry("c")
	p.run()
	p.Command(`{"dropDatabase": 1}`)
	p.mirrors("c")
	p.Fill("c", 1, 3, 1)
	p.mirrors("c")
}

func TestAHiddenShardKeyIsRefused(t *testing.T) {
	p := sharded(t, `{"replication_method": "LOG_BASED", "collections": {"c": {"exclude_fields": ["k"]}}}`)
	p.Shard("c", "k")
	p.run()
	p.Insert("c", `{"_id": 1, "k": "secret"}`)
	out := p.fails("shard key k")
	Lacks(t, out.Stdout, "secret", fmt.Sprintf("%X", "secret"))
}

// These tests disturb one set, and so take turns.
func TestOnThreeNodes(t *testing.T) {
	t.Parallel()
	t.Run("a lagging secondary leaves no gap", func(t *testing.T) {
		p := newPipeline(t, ThreeNodes(t), logBased)
		p.Fill("c", 0, 2, 0)
		secondary := member(t, p.Cluster, false)
		client, err := testserver.Direct(secondary)
		Check(t, err)
		defer func() { _ = client.Disconnect(t.Context()) }()
		lag := func(mode string) {
			if err := client.Database("admin").RunCommand(context.Background(), Doc(`{"configureFailPoint": "rsSyncApplyStop", "mode": "`+mode+`"}`)).Err(); err != nil {
				t.Error(err)
			}
		}
		p.config["mongodb_connection_string"] = p.Cluster.URI + "&readPreference=secondary&readPreferenceTags=address:" + strings.ReplaceAll(secondary.Address, ":", "-")
		// whileLagging writes what the secondary will lack for a while, and runs the tap.
		whileLagging := func(write func()) {
			lag("alwaysOn")
			p.Insert("last applied", `{}`) // the batch that it is waiting for still gets through
			time.Sleep(300 * time.Millisecond)
			write()
			resume := time.AfterFunc(1500*time.Millisecond, func() { lag("off") })
			p.mirrors("c")
			if resume.Stop() {
				lag("off")
				t.Fatal("the run did not read from the lagging secondary")
			}
		}
		p.set(`{"filter_collections": "c"}`)
		whileLagging(func() { p.Fill("c", 2, 1, 0) })
		whileLagging(func() { p.Fill("c", 3, 1, 0) })

		// The stream starts at the very time of the one write that is missing.
		whileLagging(func() {
			p.Fill("c", 4, 1, 0)
			var hello struct {
				At bson.Timestamp `bson:"operationTime"`
			}
			Check(t, p.RunCommand(t.Context(), bson.M{"isMaster": 1}).Decode(&hello))
			p.state, p.config["start_at"] = nil, fmt.Sprintf("82%08X%08X2B0229296E04", hello.At.T, hello.At.I)
		})
		// Large events make the slices of a backlog one write wide.
		for id := 10; id < 13; id++ {
			p.Fill("c", id, 1, 3<<20)
		}
		whileLagging(func() {
			for id := 13; id < 18; id++ {
				p.Fill("c", id, 1, 2<<20)
			}
		})
	})

	for name, disturb := range map[string]func(*testing.T, *testserver.Cluster){
		"an election": func(t *testing.T, cluster *testserver.Cluster) {
			Eventually(t, "the primary steps down", func() bool {
				return cluster.Admin(Doc(`{"replSetStepDown": 2, "secondaryCatchUpPeriodSecs": 2}`)) == nil
			})
		},
		"a restart": func(t *testing.T, cluster *testserver.Cluster) {
			primary := member(t, cluster, true)
			primary.Signal(syscall.SIGKILL)
			Check(t, primary.Start())
		},
	} {
		t.Run("a run outlives "+name, func(t *testing.T) {
			p := newPipeline(t, ThreeNodes(t), logBased)
			p.Fill("c", 0, 5000, 1000)
			p.pace = tap.Pace{ChunkBytes: 100 << 10, Slice: time.Hour}
			p.afterRecords(1200, func() { disturb(t, p.Cluster) })
			Equal(t, 5000, len(p.mirrors("c").Records()))
			p.Update("c", `{}`, `{"$set": {"a": 1}}`)
			p.afterRecords(10, func() { disturb(t, p.Cluster) })
			Equal(t, 5000, len(p.mirrors("c").Records()))
		})
	}
}

func member(t *testing.T, cluster *testserver.Cluster, primary bool) *testserver.Process {
	var hello struct{ Me string }
	Check(t, cluster.Client.Database("admin").RunCommand(t.Context(), bson.M{"isMaster": 1}).Decode(&hello))
	for _, node := range cluster.Nodes {
		if (node.Address == hello.Me) == primary {
			return node
		}
	}
	t.Fatal("no such member")
	return nil
}

func TestOnTheDocumentDBStandIn(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"5.0.0", "8.0.0"} {
		t.Run(version, func(t *testing.T) {
			p := setup(t, logBased)
			p.behindDocumentDB(version, false)
			p.Fill("c", 0, 1500, 0)
			p.Fill("idle", 0, 1, 0)
			p.fails("change streams are off", "allow_modify_change_streams")

			p.set(`{"allow_modify_change_streams": true}`)
			time.Sleep(2 * time.Second) // or the filling is replayed as events, which hides a gap
			p.afterRecords(1200, func() {
				p.Update("c", `{"_id": 1}`, `{"$set": {"a": 1}}`)
				p.Delete("c", `{"_id": 2}`)
			})
			p.mirrors("c", "idle")
			Equal(t, "01", p.bookmark("c", "replication_key_value").Str[:2])
			p.Insert("c", `{"_id": -1}`)
			p.emits("-1")
			p.emits()

			// The Python tap's token holds no time.
			python := p.fork(`{"log_based_key": "replication_key", "filter_collections": "c", "operation_types": ["create", "insert"]}`)
			python.state = fmt.Appendf(nil, `{"bookmarks": {"c": {"replication_key_value": %s}}}`, p.bookmark("c", "replication_key_value").Raw)
			p.Insert("c", `{"_id": -2}`)
			python.emits("-2")

			p.Rename("idle", "c")
			p.mirrors("c", "idle")
			p.fork(`{"replication_method": "INCREMENTAL"}`).mirrors("c")
		})
	}
	t.Run("elastic", func(t *testing.T) {
		p := setup(t, logBased)
		p.behindDocumentDB("5.0.0", true)
		p.Fill("c", 0, 2, 0)
		Equal(t, 0, len(p.fails("no usable change streams", "INCREMENTAL").Records()))
		p.fork(fullTable).mirrors("c")
	})
}

func TestNoBookmarkHoldsAnotherCollectionsKey(t *testing.T) {
	const address = "ada@example.com"
	p := sharded(t, `{"replication_method": "LOG_BASED", "hash_key": "k", "collections": {"users": {"hash_fields": ["email"]}}}`)
	p.Shard("users", "email")
	p.Fill("orders", 0, 1, 0)
	p.Insert("users", `{"_id": -1, "email": "first"}`)
	p.run()
	// A batch that ends on an event has that event's token as its mark.
	users := make([]any, 450)
	for i := range users {
		users[i] = bson.M{"_id": i, "email": address, "pad": strings.Repeat("x", 50_000)}
	}
	p.Insert("users", users...)
	p.pace = everyStep
	Lacks(t, p.fails("shard key email").Stdout, fmt.Sprintf("%X", address))

	p.set(`{"operation_types": ["delete"]}`)
	Lacks(t, p.run().Stdout, fmt.Sprintf("%X", address))
}
