package changes

import (
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/output"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// member is one of a follower's streams.
type member struct {
	run *Run
	out *output.Stream

	collection source.Collection // as its snapshot found it
	scanner    *snapshot.Scanner // of that snapshot
	losses     int               // of its place in the oplog

	// Lookups use these from several goroutines.
	lookupBytes atomic.Int64 // the mean size of the documents last looked up
	lookupIn    atomic.Pointer[source.Collection]
}

func (r *Run) newMember(out *output.Stream) *member {
	m := &member{run: r, out: out}
	m.useCollection(out.Plan.Collection)
	m.lookUpIn(out.Plan.Collection)
	return m
}

// useCollection prepares the scans of the bookmark's snapshot. Only a first one
// may use files: a target loads a file ahead of the records that it still
// holds, which would then overwrite it.
func (m *member) useCollection(collection source.Collection) {
	m.collection, m.scanner = collection, &snapshot.Scanner{Out: m.out, MayUseFiles: m.phase() == state.FirstRunning}
}

// lookUpIn has lookups read whichever collection has the name. If that is
// another, a later event says so. But if it could be a masked one, they stop.
func (m *member) lookUpIn(collection source.Collection) {
	if !m.out.Plan.HasMaskedNeighbour() {
		collection.UUID = ""
	}
	m.lookupIn.Store(&collection)
}

func (m *member) reader(after bson.Timestamp) Reader {
	return m.run.NewReader(m.collection, m.out.Plan.Rule.Filter, after)
}

func (m *member) lookupReader(after bson.Timestamp) Reader {
	return m.run.NewReader(*m.lookupIn.Load(), m.out.Plan.Rule.Filter, after)
}

func (m *member) phase() state.Phase           { return m.out.Bookmark().Snapshot }
func (m *member) position() source.LogPosition { return m.out.Bookmark().LogPosition() }

func (m *member) failed() bool {
	_, err := m.out.Outcome()
	return err != nil
}
