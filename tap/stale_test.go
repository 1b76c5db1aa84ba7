package tap_test

import (
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestIncrementalLeavesNoRowUnderAKeyThatCameToNeedQuotes(t *testing.T) {
	p := setup(t, `{}`)
	p.Insert("c", `{"_id": "1"}`)
	p.run()
	p.Insert("c", `{"_id": 3}`)
	p.mirrors("c")
	p.mirrors("c")
}

func TestIncrementalSweepsWhatANarrowerFilterLeavesOutAndNothingLater(t *testing.T) {
	p := setup(t, `{}`)
	p.Insert("c", `{"_id": 1}`, `{"_id": 2}`, `{"_id": 3}`)
	p.run()
	p.set(`{"collections": {"c": {"filter": {"_id": {"$gt": 1}}}}}`)
	p.run()
	Equal(t, []string{`{"_id":2}`, `{"_id":3}`}, p.target.Live("c"))

	p.Command(`{"drop": "c"}`)
	p.Insert("c", `{"_id": 4}`)
	p.run()
	Equal(t, []string{`{"_id":2}`, `{"_id":3}`, `{"_id":4}`}, p.target.Live("c"))

	p.set(`{"collections": {"c": {}}, "emit_activate_version_messages": false}`)
	Equal(t, 0, len(p.run().Of("ACTIVATE_VERSION")))
}

func TestAViewThatIsReadWholeKeepsNoOldRowsByDefault(t *testing.T) {
	p := setup(t, `{"filter_collections": "v"}`)
	p.Insert("c", `{"_id": 1, "t": ["a"]}`)
	p.Command(`{"create": "v", "viewOn": "c", "pipeline": [{"$unwind": "$t"}]}`)
	p.run()
	p.Update("c", `{"_id": 1}`, `{"$push": {"t": "b"}}`)
	p.run()
	Equal(t, []string{`{"_id":1,"t":"a"}`, `{"_id":1,"t":"b"}`}, p.target.Live("v"))
}

func TestAMapThatWouldLeaveStaleRowsInAMirrorIsRefused(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "stream_maps": {"c": {"k": "document.k", "__key_properties__": ["k"]}}}`)
	p.Insert("c", `{"_id": 1, "k": "a"}`)
	p.run()
	p.Update("c", `{"_id": 1}`, `{"$set": {"k": "b"}}`)
	p.fails("the key k is null")
	Equal(t, []string{`{"_id":1,"k":"a"}`}, p.target.Live("c"))

	p.fork(`{"stream_maps": {"c": {"_sdc_deleted_at": null}}}`).fails("would stay live")
}

func TestAFullRefreshThatGivesATableToAnotherCollectionSweepsIt(t *testing.T) {
	p := setup(t, `{}`)
	p.Insert("a-b", `{"_id": 1}`)
	p.run()
	p.Insert("a_b", `{"_id": 2}`)
	p.run()
	p.state = nil
	p.mirrors("a_b")
}

func TestACollectionThatComesAfterTheFirstRunLosesNoWriteThoughThatRunTookNoSnapshot(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "initial_snapshot": false}`)
	p.Insert("old", `{"_id": 1}`)
	p.emits()
	p.Insert("new", `{"_id": 2}`)
	p.mirrors("new")
	Equal(t, []string{}, p.target.Live("old"))
}

func TestAMirrorRefusesAFilterWhoseMatchesChangeWithNoWrite(t *testing.T) {
	p := setup(t, logBased)
	p.Insert("c", `{"_id": 1, "at": {"$date": "2020-01-01T00:00:00Z"}, "text": "$$NOW"}`)
	for _, filter := range []string{`{"$or": [{"$expr": {"$lt": ["$at", "$$NOW"]}}]}`, `{"$expr": {"$lt": [{"$rand": {}}, 2]}}`} {
		p.set(`{"collections": {"c": {"filter": ` + filter + `}}}`)
		p.fails("no change event", "FULL_TABLE")
		p.fork(fullTable).mirrors("c")
	}
	p.set(`{"collections": {"c": {"filter": {"text": "$$NOW"}}}}`)
	p.mirrors("c")
}
