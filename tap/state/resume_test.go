package state

import (
	"testing"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/plan/plantest"
	"tap-mongodb/tap/raw"
)

func finished(t *testing.T, settings string) Bookmark {
	b, _, err := Resume(nil, plantest.Stream(t, settings), noon)
	Check(t, err)
	return Apply(b, begin, RangeDone{}, SnapshotCompleted{})
}

func TestWhichSettingsOutdateABookmark(t *testing.T) {
	const mirror = `{"replication_method": "LOG_BASED"}`
	const noDeletes = `{"replication_method": "LOG_BASED", "operation_types": ["insert", "update"]}`
	for _, c := range []struct{ before, after, why string }{
		{`{}`, `{"max_parallelism": 1, "late_insert_window_seconds": 5}`, ""},
		{`{}`, `{"collections": {"c": {"filter": {"a": 1}}}}`, "the filter"},
		{`{}`, `{"collections": {"c": {"exclude_fields": "a"}}}`, "the fields"},
		{`{}`, `{"collections": {"c": {"stream_name": "d"}}}`, "a new name"},
		{`{}`, `{"keep_nul": true}`, "the way that values are written"},
		{`{}`, `{"stream_maps": {"c": {"one": "1"}}}`, "a stream map"},
		{`{}`, mirror, "the method was INCREMENTAL"},
		{mirror, noDeletes, ""},
		{noDeletes, mirror, "skipping changes"},
	} {
		b, why, err := Resume([]byte(marshal(t, finished(t, c.before))), plantest.Stream(t, c.after), noon)
		Check(t, err)
		Contains(t, why, c.why)
		Equal(t, []bool{c.why != "", c.why != ""}, []bool{why != "", b.Snapshot.IsDue()})
	}
}

func TestWhichChangesOfTheSourceOutdateABookmark(t *testing.T) {
	for why, change := range map[string]func(*Bookmark){
		"replaced by another": func(b *Bookmark) { b.UUID = "02" },
		"that of staging.c":   func(b *Bookmark) { b.Database = "staging" },
		"is back":             func(b *Bookmark) { b.Gone = true },
		"need quotes":         func(b *Bookmark) { *b = Apply(*b, QuotingDecided{raw.Number, false}, QuotingDecided{raw.Number, true}) },
	} {
		const mirror = `{"replication_method": "LOG_BASED"}`
		b, stream := finished(t, mirror), plantest.Stream(t, mirror)
		Equal(t, "", outdatedBy(b, stream))
		change(&b)
		Contains(t, outdatedBy(b, stream), why)
	}
}

func TestADropIsSweptThoughTheMethodChangesInTheSameRun(t *testing.T) {
	stream := plantest.Stream(t, `{"replication_method": "FULL_TABLE"}`)
	stream.Collection.Kind, stream.Dropped = "", true
	b, _, err := Resume([]byte(marshal(t, finished(t, `{}`))), stream, noon)
	Check(t, err)
	Equal(t, DueAfterDrop, b.Snapshot)
}
