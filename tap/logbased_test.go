package tap_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
	. "tap-mongodb/tap/taptest"
)

func TestChangesFollowTheSnapshot(t *testing.T) {
	p := setup(t, logBased)
	p.Fill("c", 1, 3, 0)
	snapshot := p.emits("1", "2", "3")
	Equal(t, []string{"", "", ""}, snapshot.Column("operation_type"))
	p.emits()

	p.Insert("c", `{"_id": 4}`)
	p.Update("c", `{"_id": 1}`, `{"$set": {"a": 1}}`)
	p.Replace("c", `{"_id": 2}`, `{"b": 2}`)
	p.Delete("c", `{"_id": 3}`)
	out := p.mirrors("c")
	Equal(t, []string{"insert", "update", "replace", "delete"}, out.Column("operation_type"))
	Equal(t, JSON(`{"_id": 3}`), out.Records()[3]["document"])
	if tokens := append(out.Column("replication_key"), p.bookmark("c", "replication_key_value").Str); !slices.IsSorted(tokens) || tokens[0][:2] != "82" {
		t.Fatalf("not resume tokens in order: %q", tokens)
	}
	Equal(t, snapshot.Of("ACTIVATE_VERSION")[0].Version, out.Of("RECORD")[0].Version)
	Contains(t, out.Log, `"metric":"replication_lag"`)
	p.emits()
}

func TestADeleteWinsOverAnUpdateWhoseDocumentIsGone(t *testing.T) {
	p := setup(t, logBased)
	p.Fill("c", 1, 1, 0)
	p.run()
	noDeletes := p.fork(`{"operation_types": ["insert", "update"]}`)
	noDeletes.state = p.state
	p.set(`{"event_fields": ["wall_time"]}`) // or the update would be left out
	p.Update("c", `{}`, `{"$set": {"a": 1}}`)
	p.Delete("c", `{}`)
	out := p.emits("1", "1")
	Equal(t, nil, out.Records()[0]["document"])
	p.target.Mirrors(t, p.Database, "c")
	noDeletes.emits()
}

func TestWritesDuringTheSnapshotArrive(t *testing.T) {
	p := setup(t, logBased)
	p.Fill("c", 0, 4000, 1000)
	p.pace = tap.Pace{ChunkBytes: 100 << 10}
	step := 0
	p.onWrite = func(lines []byte) {
		// Behind the scan and ahead of it.
		step++
		if bytes.Contains(lines, []byte(`"operation_type":null`)) {
			p.Update("c", bson.M{"_id": bson.M{"$in": bson.A{step, 3999 - step}}}, bson.M{"$set": bson.M{"step": step}})
			p.Delete("c", bson.M{"_id": bson.M{"$in": bson.A{500 + step, 3500 - step}}})
			p.Insert("c", bson.M{"_id": -step})
		}
	}
	operations := p.mirrors("c").Column("operation_type")
	if first := slices.Index(operations, "update"); !slices.Contains(operations[first:], "") {
		t.Fatal("the scan did not alternate with catching up")
	}
}

func TestChangingTheSelectionBreaksNoBookmark(t *testing.T) {
	p := setup(t, logBased)
	p.Fill("a", 0, 1, 0)
	p.Fill("b", 0, 1, 0)
	p.run()
	p.Insert("a", `{"_id": 1}`)
	p.emits("1")

	p.set(`{"filter_collections": ["b"]}`)
	p.Insert("a", `{"_id": 2}`)
	p.Insert("b", `{"_id": 3}`)
	p.emits("3")
	p.set(`{"operation_types": ["delete"]}`)
	p.Delete("b", `{"_id": 0}`)
	p.emits("0")

	// a comes back from an older bookmark. Meanwhile c gets its snapshot, and b, which was skipping inserts, a new one.
	p.set(`{"filter_collections": null, "operation_types": null, "max_parallelism": 1}`)
	p.Insert("c", `{"_id": 4}`)
	p.emits("2", "3", "4")
	p.target.Mirrors(t, p.Database, "a", "b", "c")
}

func TestARunResumesInsideATransaction(t *testing.T) {
	p := setup(t, logBased)
	p.Insert("c", `{"_id": -1}`)
	p.run()
	Check(t, p.Transaction(func(ctx context.Context) error {
		for i := range 500 {
			if _, err := p.Collection("c").InsertOne(ctx, bson.M{"_id": i}); err != nil {
				return err
			}
		}
		return nil
	}))
	p.pace = everyStep
	p.afterRecords(99, func() { p.stop() })
	Equal(t, 100, len(p.fails("interrupted").Records()))
	Equal(t, 400, len(p.mirrors("c").Records()))
}

func TestLargeEventsArrive(t *testing.T) {
	t.Parallel()
	big := func(letter string) bson.M { return bson.M{"$set": bson.M{"big": strings.Repeat(letter, 9<<20)}} }
	for name, config := range map[string]string{
		"our lookup":      `{}`,
		"server's lookup": `{"change_stream_pipeline": [{"$unset": "fullDocument.other"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, OneNode(t), logBased)
			p.set(config)
			p.Fill("c", 1, 3, 0)
			p.Update("c", `{}`, big("a"))
			p.run()
			p.Update("c", `{}`, big("b"))
			p.Insert("c", `{"_id": 4}`)
			Equal(t, []string{"1", "2", "3", "4"}, p.mirrors("c").Column("object_id"))
			p.emits()
		})
	}
}

// follow makes changes while the tap follows, and stops it once the target
// has them and the collections' bookmarks have moved.
func (p *pipeline) follow(change func(), collections ...string) {
	p.t.Helper()
	writes, done := make(chan []byte), make(chan error)
	follower := p.fork(`{"follow": true}`)
	follower.state, follower.pace = p.state, tap.Pace{ChunkBytes: 1 << 20, Slice: time.Second}
	follower.onWrite = func(lines []byte) { writes <- bytes.Clone(lines) }
	var final *Output
	go func() {
		out, err := follower.extract()
		final = out
		done <- err
	}()
	var stdout []byte
	for !bytes.Contains(stdout, []byte(`"STATE"`)) {
		stdout = append(stdout, <-writes...)
	}
	change()
	before := p.state
	Eventually(p.t, "the target has the changes", func() bool {
		select {
		case lines := <-writes:
			stdout = append(stdout, lines...)
		default:
		}
		p.load(ParseOutput(p.t, stdout, ""))
		return !slices.ContainsFunc(collections, func(name string) bool {
			const token = "replication_key_value"
			return p.target.Differences(p.Database, name) != "" || p.bookmark(name, "snapshot").Str != "complete" ||
				p.bookmark(name, token).Str == gjson.GetBytes(before, "bookmarks."+name+"."+token).Str
		})
	})
	for follower.stop(); ; {
		select {
		case <-writes:
		case err := <-done:
			Check(p.t, err)
			p.load(final)
			return
		}
	}
}

func TestFollowStreamsUntilStopped(t *testing.T) {
	p := setup(t, logBased)
	p.Fill("busy", 0, 2, 0)
	p.Fill("idle", 0, 2, 0)
	p.run()
	p.follow(func() {
		p.Update("busy", `{}`, `{"$set": {"a": 1}}`)
		p.Insert("busy", `{"_id": 5}`)
	}, "busy", "idle")
	p.emits()
}

func TestAChangedMethodStartsAfresh(t *testing.T) {
	p := setup(t, `{}`)
	p.Fill("c", 0, 4, 0)
	p.run()
	p.Delete("c", `{"_id": 0}`)
	p.set(logBased)
	Contains(t, p.mirrors("c").Log, "the method was INCREMENTAL")
	p.set(`{"replication_method": "INCREMENTAL"}`)
	p.emits("1", "2", "3")
}

func TestChangesOnly(t *testing.T) {
	p := setup(t, audit)
	p.Insert("c", `{"_id": 1}`)
	changesOnly := p.fork(`{"initial_snapshot": false}`)
	changesOnly.emits()
	p.Insert("c", `{"_id": 2}`)
	token := changesOnly.emits("2").Column("replication_key")[0]

	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	moment := time.Now().UTC().Format(time.DateTime)
	p.Insert("c", `{"_id": 3}`)
	p.fork(fmt.Sprintf(`{"start_at": %q}`, token)).emits("3")
	fromTime := p.fork(fmt.Sprintf(`{"start_at": %q}`, moment))
	fromTime.emits("3")
	fromTime.emits()
	p.fork(`{"start_at": "2100-01-01"}`).fails("ahead of the server's clock")
}

func TestAnAuditTrailKeepsEveryEvent(t *testing.T) {
	p := setup(t, audit)
	p.set(`{"operation_types": ["insert", "update", "delete", "rename", "drop"], "add_record_metadata": true,
		"event_fields": ["document_key", "update_description", "rename_to", "wall_time", "transaction", "raw_event"]}`)
	p.Insert("c", `{"_id": 1, "gone": 1, "list": [1, 2, 3, "a long text, so that the server logs a truncation and not the whole"]}`)
	p.entry("c")
	p.run()
	p.Update("c", `{}`, `{"$set": {"a.b": 1}, "$unset": {"gone": 1}}`)
	p.Update("c", `{}`, `[{"$set": {"list": [1, 2, 3]}}]`)
	Check(t, p.Transaction(func(ctx context.Context) error {
		_, err := p.Collection("c").DeleteOne(ctx, bson.M{})
		return err
	}))
	p.Rename("c", "d")

	out := p.run()
	Equal(t, []string{"update", "update", "delete", "rename"}, out.Column("operation_type"))
	Equal(t, 5, len(p.target.Tables["c"]))
	Equal(t, 0, len(out.Of("ACTIVATE_VERSION")))
	records := out.Records()
	Equal(t, JSON(`{"updatedFields": {"a": {"b": 1}}, "removedFields": ["gone"], "truncatedArrays": []}`), records[0]["update_description"])
	Equal(t, JSON(`[{"field": "list", "newSize": 3}]`), records[1]["update_description"].(Object)["truncatedArrays"])
	Equal(t, JSON(`{"_id": 1}`), records[2]["document_key"])
	Equal(t, 36, len(records[2]["transaction"].(Object)["session"].(string)))
	Equal(t, records[2]["cluster_time"], records[2]["_sdc_extracted_at"])
	Equal(t, "delete", records[2]["raw_event"].(Object)["operationType"])
	Equal[any](t, Object{"database": p.Name(), "collection": "d"}, records[3]["rename_to"])
	Equal(t, nil, records[3]["object_id"])
	Equal(t, p.AtLeast(6), records[0]["wall_time"] != nil)

	p.set(`{"log_based_key": "object_id"}`)
	p.catalog = nil
	p.Rename("d", "c")
	p.fails("audit trail", "log_based_key")
	p.set(fullTable)
	p.fails("audit trail")
}

func TestEventsAboutNoDocumentReachOnlyAnAuditTrail(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "operation_types": ["insert", "delete", "createIndexes"]}`)
	p.Fill("c", 0, 1, 0)
	trail := p.fork(audit)
	p.run()
	trail.run()
	p.Command(`{"createIndexes": "c", "indexes": [{"key": {"a": 1}, "name": "a"}]}`)
	p.emits()
	Equal(t, map[bool][]string{true: {"createIndexes"}, false: {}}[p.AtLeast(6)], trail.run().Column("operation_type"))
}

func TestImagesAreExact(t *testing.T) {
	p := setup(t, audit)
	p.set(`{"full_document": "post_image", "event_fields": ["document_before"]}`)
	p.Insert("c", `{"_id": 1, "n": 0}`)
	p.fails("keeps no pre- and post-images", "collMod")
	if !p.AtLeast(6) {
		return // the error is all that these servers have
	}
	images := func(on bool) {
		p.Command(fmt.Sprintf(`{"collMod": "c", "changeStreamPreAndPostImages": {"enabled": %t}}`, on))
	}
	images(true)
	p.run()
	none := p.fork(`{"full_document": "none", "event_fields": null}`)
	none.state = p.state
	p.Update("c", `{}`, `{"$inc": {"n": 1}}`)
	p.Update("c", `{}`, `{"$inc": {"n": 1}}`)
	first := p.run().Records()[0]
	Equal(t, JSON(`[{"_id": 1, "n": 0}, {"_id": 1, "n": 1}]`), any([]any{first["document_before"], first["document"]}))
	Equal(t, nil, none.emits("1", "1").Records()[0]["document"])
	none.fork(`{"log_based_key": "object_id"}`).fails("full_document: none")

	// On 6.0, splitting events changes the tokens' version, which replays the
	// bookmark's own cluster time. Writes elsewhere move the bookmark past its event.
	moveOn := func() { NewDatabase(t, p.Cluster).Fill("elsewhere", 0, 1, 0) }
	moveOn()
	p.emits()

	// Both images together are over 16 MB.
	p.Update("c", `{}`, bson.M{"$set": bson.M{"big": strings.Repeat("a", 9<<20)}})
	p.Update("c", `{}`, `{"$inc": {"n": 1}}`)
	moveOn()
	last := p.emits("1", "1").Records()[1]
	Equal(t, 9<<20, len(last["document_before"].(Object)["big"].(string)))
	p.emits()

	images(false)
	p.Update("c", `{}`, `{"$unset": {"big": 1}}`)
	images(true)
	p.fails("no pre- or post-image")
}

func TestThePipelineShapesEventsOnly(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "change_stream_pipeline":
		[{"$match": {"fullDocument.at": {"$gt": {"$date": "2020-01-01T00:00:00Z"}}}}, {"$unset": ["fullDocument.at", "ns"]}]}`)
	p.Insert("c", `{"_id": 1, "at": {"$date": "2019-01-01T00:00:00Z"}}`)
	p.emits("1")
	p.Insert("c", `{"_id": 2, "at": {"$date": "2019-01-01T00:00:00Z"}}`)
	p.Update("c", `{"_id": 1}`, `{"$set": {"at": {"$date": "2021-01-01T00:00:00Z"}}}`)
	Equal(t, JSON(`{"_id": 1}`), p.emits("1").Records()[0]["document"])
	p.fork(`{"change_stream_pipeline": [{"$match": {"a": {"$nonsense": 1}}}]}`).fails("change_stream_pipeline", "$nonsense")
	p.fork(`{"change_stream_pipeline": [{"$group": {"_id": 1}}]}`).fails("change_stream_pipeline", "$group")
}

func TestThePythonTapsTokenNeedsItsKeyStated(t *testing.T) {
	p := setup(t, logBased)
	p.Fill("c", 0, 2, 0)
	stream, err := p.Collection("c").Watch(t.Context(), bson.A{})
	Check(t, err)
	defer stream.Close(t.Context())
	p.Insert("c", `{"_id": 2}`)
	stream.Next(t.Context())
	p.Insert("c", `{"_id": 3}`)
	p.state = fmt.Appendf(nil, `{"bookmarks": {"c": {"replication_key": "replication_key", "replication_key_value": %q}, "other": {"x": 1}}}`,
		stream.Current.Lookup("_id", "_data").StringValue())

	Equal(t, "", p.fails("log_based_key", "before 0.5").Stdout)
	p.set(`{"log_based_key": "replication_key"}`)
	Equal(t, []string{"replication_key"}, p.emits("3").Of("SCHEMA")[0].Keys)
	Equal(t, int64(1), p.bookmark("other", "x").Int())
}
