package tap_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

const someID = "691e3efe0c5d2a7b4f1a9c33"

var methods = []string{"INCREMENTAL", "FULL_TABLE", "LOG_BASED"}

func TestIDsOfMixedTypesAllArrive(t *testing.T) {
	eachMethod(t, func(_ *testing.T, p *pipeline) {
		p.Insert("c", `{"_id": 1}`, `{"_id": "a"}`, `{"_id": {"$oid": "`+someID+`"}}`, `{"_id": {"a": 1}}`)
		p.emits("1", "a", `{"a":1}`, someID)
	})
}

func TestResumeAfterAStringReachesOtherTypes(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.Insert("c", `{"_id": "a"}`, `{"_id": "b"}`, `{"_id": {"$oid": "`+someID+`"}}`)
		p.pace = everyStep
		out, err := p.extract()
		Check(t, err)
		first := slices.IndexFunc(out.Messages, func(m Message) bool { return m.Type == "RECORD" })
		Equal(t, "STATE", out.Messages[first+1].Type)
		p.load(out.Through(first + 1))
		p.emits("b", someID)
	})
}

func TestStringsThatReadLikeOtherIDsAreQuoted(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.Insert("both", `{"_id": 1}`, `{"_id": "1"}`, `{"_id": "`+someID+`"}`, `{"_id": {"$oid": "`+someID+`"}}`)
		p.Insert("strings", `{"_id": "1"}`, `{"_id": "`+someID+`"}`)
		p.set(`{"max_parallelism": 1}`)
		p.emits("1", `"1"`, `"`+someID+`"`, someID, "1", someID)

		p.Insert("strings", `{"_id": 1}`)
		out := p.mirrors("both", "strings")
		Contains(t, out.Log, "read like")
		p.mirrors("strings")
	})
}

// insertRandomIDs skips the ids that the server finds equal to an earlier one.
func insertRandomIDs(t *testing.T, collection *mongo.Collection, random Random, count int) {
	documents := make([]any, count)
	for i := range documents {
		documents[i] = bson.D{{Key: "_id", Value: random.ID()}, {Key: "n", Value: i}}
	}
	if _, err := collection.InsertMany(context.Background(), documents, options.InsertMany().SetOrdered(false)); !mongo.IsDuplicateKeyError(err) {
		Check(t, err)
	}
}

func TestAScanResumesFromEveryState(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		insertRandomIDs(t, p.Collection("c"), NewRandom(len(t.Name())), 90)
		p.pace = everyStep
		whole := p.mirrors("c")
		resumes := 0
		for i, message := range whole.Messages {
			if message.Type == "STATE" {
				resumed := p.fork(`{}`)
				resumed.load(whole.Through(i))
				before := len(whole.Through(i).Records())
				if after := len(resumed.mirrors("c").Records()); before+after != len(whole.Records()) && i < len(whole.Messages)-1 {
					t.Fatalf("%d records before STATE %d and %d after, of %d", before, i, after, len(whole.Records()))
				}
				resumes++
			}
		}
		if resumes < len(whole.Records()) {
			t.Fatalf("only %d STATEs for %d records", resumes, len(whole.Records()))
		}
	})
}

func TestAParallelScanOfMixedIDsResumesWithoutLossOrRepeats(t *testing.T) {
	p := setup(t, `{"replication_method": "FULL_TABLE", "max_parallelism": 4}`)
	random := NewRandom(7)
	insertRandomIDs(t, p.Collection("c"), random, 300)
	var documents []any
	for i := range 14000 {
		id := Pick[any](random, 1000+2*i+1, fmt.Sprint("id", i), bson.ObjectID(random.Bytes(12)), bson.D{{Key: "n", Value: i}})
		documents = append(documents, bson.D{{Key: "_id", Value: id}, {Key: "pad", Value: string(bytes.Repeat([]byte("x"), 2500))}})
	}
	p.Insert("c", documents...)
	p.pace = tap.Pace{ChunkBytes: 256 << 10}
	p.afterRecords(4000, func() { p.stop() })
	first := p.fails("interrupted")
	if ranges := len(p.bookmark("c", "ranges").Array()); ranges < 2 {
		t.Fatalf("the scan was not split: %s", p.state)
	}
	second := p.mirrors("c")
	Equal(t, len(p.target.Live("c")), len(first.Records())+len(second.Records()))
}

func TestAScanGoesOnAfterItsCursorIsLost(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*pipeline, *testserver.Proxy){
		"killed": func(p *pipeline, _ *testserver.Proxy) { Equal(p.t, 1, p.KillCursors()) },
		"cut":    func(_ *pipeline, proxy *testserver.Proxy) { proxy.Cut() },
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, `{"max_parallelism": 1}`)
			proxy := p.behindProxy(testserver.Link{})
			p.Fill("c", 0, 6000, 3000)
			p.afterRecords(3000, func() { lose(p, proxy) })
			Equal(t, 6000, len(p.mirrors("c").Records()))
		})
	}
}

func TestADistantServerIsMirroredWithAndWithoutCompression(t *testing.T) {
	t.Parallel()
	for _, compressor := range []string{"snappy", "none"} {
		t.Run(compressor, func(t *testing.T) {
			p := newPipeline(t, OneNode(t), logBased)
			p.config["mongodb_connection_string"] = p.behindProxy(testserver.Link{RoundTrip: 10 * time.Millisecond}).URI + "&compressors=" + compressor
			p.Fill("c", 0, 6000, 2000)
			p.mirrors("c")
			if compressor == "snappy" { // no other test uses it
				status, err := p.RunCommand(t.Context(), bson.M{"serverStatus": 1}).Raw()
				Check(t, err)
				Equal(t, true, status.Lookup("network", "compression", "snappy", "compressor", "bytesIn").AsInt64() > 6000*2000)
			}
			p.Update("c", `{}`, bson.M{"$set": bson.M{"more": strings.Repeat("y", 2000)}})
			Equal(t, 6000, len(p.mirrors("c").Records()))
		})
	}
}

func TestAScanGoesOnAfterTheTargetStallsPastTheCursorTimeout(t *testing.T) {
	t.Parallel()
	NeedsServers(t)
	cluster, err := testserver.Standalone("--setParameter", "cursorTimeoutMillis=100", "--setParameter", "clientCursorMonitorFrequencySecs=1",
		"--setParameter", "enableTimeoutOfInactiveSessionCursors=true")
	Check(t, err)
	t.Cleanup(cluster.Close)
	p := newPipeline(t, cluster, `{"max_parallelism": 1}`)
	p.Fill("c", 0, 6000, 3000)
	p.afterRecords(3000, func() {
		Eventually(t, "the cursor times out", func() bool {
			status, _ := p.RunCommand(t.Context(), bson.M{"serverStatus": 1}).Raw()
			return status.Lookup("metrics", "cursor", "timedOut").AsInt64() > 0
		})
		p.Admin(`{"setParameter": 1, "cursorTimeoutMillis": 600000}`) // or the test's own cursor may time out
	})
	out := p.mirrors("c")
	Equal(t, 6000, len(out.Records()))
	Contains(t, out.Log, "CursorNotFound")
}

func TestFullTableSweepsWhatIsGone(t *testing.T) {
	p := setup(t, fullTable)
	p.Fill("c", 0, 5, 0)
	p.mirrors("c")
	p.Delete("c", `{"_id": 2}`)
	out := p.mirrors("c")
	last := out.Messages[len(out.Messages)-2:]
	Equal(t, []string{"ACTIVATE_VERSION", "STATE"}, []string{last[0].Type, last[1].Type})

	p.set(`{"emit_activate_version_messages": false}`)
	Equal(t, 0, len(p.run().Of("ACTIVATE_VERSION")))
}

func TestARenameDuringAScanSweepsNoLiveRow(t *testing.T) {
	t.Parallel()
	for name, rename := range map[string]func(*pipeline){
		"away":          func(p *pipeline) { p.Rename("c", "elsewhere") },
		"away and back": func(p *pipeline) { p.Rename("c", "elsewhere"); p.Rename("elsewhere", "c") },
		"over":          func(p *pipeline) { p.Fill("new", 100, 3000, 10); p.Rename("new", "c") },
	} {
		for _, config := range []string{fullTable, logBased} {
			t.Run(name+config, func(t *testing.T) {
				p := setup(t, config)
				p.Fill("c", 0, 6000, 1000)
				p.entry("c")
				p.mirrors("c")
				p.state = nil
				p.afterRecords(500, func() { rename(p) })
				if name != "away" || config == logBased {
					p.mirrors("c")
					return
				}
				Contains(t, p.run().Log, "is missing")
				Equal(t, 6000, len(p.target.Live("c")))
			})
		}
	}
}

func TestAMissingCollectionIsAWarningAndIsNeverSwept(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.Fill("c", 0, 3, 0)
		p.Fill("other", 0, 1, 0)
		p.entry("c")
		p.run()
		p.Command(`{"drop": "c"}`)
		p.state = nil
		Contains(t, p.run().Log, "WARNING c: the collection", "is missing")
		Equal(t, 3, len(p.target.Live("c")))
	})
}

func TestSpecialCollectionsAreReadWhole(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.Command(`{"create": "capped", "capped": true, "size": 1000000}`)
		p.Command(`{"create": "collated", "collation": {"locale": "en", "strength": 2, "numericOrdering": true}}`)
		if p.AtLeast(6) {
			p.Command(`{"create": "clustered", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}`)
		}
		names := []string{"capped", "collated", "clustered"}
		for _, name := range names {
			p.Insert(name, `{"_id": "a"}`, `{"_id": "B"}`, `{"_id": "c10"}`, `{"_id": "c9"}`, `{"_id": "D"}`, `{"_id": 5}`, `{"_id": true}`)
		}
		_, err := p.GridFSBucket().UploadFromStream(t.Context(), "file.bin", bytes.NewReader(NewRandom(1).Bytes(600_000)))
		Check(t, err)
		names = append(names, "fs.files", "fs.chunks")

		p.pace = everyStep
		p.afterRecords(12, func() { p.stop() })
		p.fails("interrupted")
		p.mirrors(names...)
		for _, name := range names[:3] {
			p.Insert(name, `{"_id": "b2"}`, `{"_id": "E"}`)
		}
		p.mirrors(names...)
	})
}

func TestAStandaloneServerIsScannedButCannotBeWatched(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, Standalone(t), `{}`)
	p.Fill("c", 0, 3, 0)
	p.mirrors("c")
	p.fork(fullTable).mirrors("c")
	p.fork(logBased).fails("stream c", "standalone", "--replSet")
}

func TestOneStreamsFailureDoesNotStopTheOthers(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.set(`{"datetime_conversion": "datetime"}`)
		p.Insert("bad", `{"_id": 1}`, `{"_id": 2, "a": {"b": [{"$date": {"$numberLong": "253402300800000"}}]}}`)
		p.Fill("good", 0, 3, 0)
		p.fails("stream bad", p.Name()+".bad", "_id 2", `"a.b.0"`, "datetime_auto")
		p.target.Mirrors(t, p.Database, "good")
		p.set(`{"datetime_conversion": null}`)
		p.mirrors("bad", "good")
	})
}

func TestMaxRunSecondsStopsAtACheckpoint(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.Fill("c", 0, 3000, 100)
		p.set(`{"max_run_seconds": 5}`)
		p.afterRecords(500, func() { time.Sleep(7 * time.Second) })
		first := p.run()
		Contains(t, first.Log, "left for the next run: c")
		p.set(`{"max_run_seconds": null}`)
		Equal(t, 3000, len(first.Records())+len(p.mirrors("c").Records()))
	})
}

func TestAwkwardValuesAreTheSameInScansAndEvents(t *testing.T) {
	p := setup(t, logBased)
	p.Insert("c", `{"_id": 0}`)
	p.run()
	random := NewRandom(3)
	for i := 1; i <= 100; i++ {
		p.Insert("c", append(bson.D{{Key: "_id", Value: i}}, random.Document(3, true)...))
	}
	deep := any(bson.A{})
	for range 170 {
		deep = bson.D{{Key: "d", Value: deep}}
	}
	p.Insert("c", bson.D{{Key: "_id", Value: "a\x00b"}, {Key: "nested", Value: bson.M{"text": "\xdc"}}, {Key: "deep", Value: deep}})
	p.mirrors("c")
	scan := p.fork(`{}`).mirrors("c")
	Contains(t, scan.Log, "U+0000 was written as U+2400", "invalid UTF-8 was written as U+FFFD", "first at _id")
	Equal(t, 1, bytes.Count([]byte(scan.Log), []byte("U+FFFD")))
}
