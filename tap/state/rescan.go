package state

import (
	"encoding/json"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/table"
)

// Rescan is documents to emit again after the snapshot, under its version, so that nothing is swept.
type Rescan struct {
	Filter Filter    `json:"filter"`
	IDs    raw.Range `json:"ids"`
	// Resync says that the setting of that name asked for it.
	Resync bool `json:"resync"`
}

// MarshalJSON leaves out a resync's filter, which may quote the value of a masked field.
func (r Rescan) MarshalJSON() ([]byte, error) {
	type plain Rescan
	if r.Resync {
		r.Filter = nil
	}
	return json.Marshal(plain(r))
}

// Filter is a query. The state has it as Extended JSON in a string, which keeps its types and its order.
type Filter bson.D

// MarshalJSON implements json.Marshaler.
func (f Filter) MarshalJSON() ([]byte, error) {
	text, err := bson.MarshalExtJSON(raw.And(bson.D(f)), true, false)
	if err != nil {
		return nil, err
	}
	return json.Marshal(string(text))
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Filter) UnmarshalJSON(quoted []byte) error {
	var text string
	if err := json.Unmarshal(quoted, &text); err != nil {
		return err
	}
	return bson.UnmarshalExtJSON([]byte(text), true, (*bson.D)(f))
}

// AwaitsRescan reports whether one can begin now.
func (b Bookmark) AwaitsRescan() bool {
	return len(b.Rescans) > 0 && b.Snapshot == Complete && len(b.Ranges) == 0
}

// RescanFilter returns what narrows the scan of the bookmark's ranges, or nil.
func (b Bookmark) RescanFilter() bson.D {
	if !b.Rescanning {
		return nil
	}
	return bson.D(b.Rescans[0].Filter)
}

// RescanDue queues a rescan, unless a snapshot is about to read everything.
type RescanDue Rescan

func (p RescanDue) applyTo(b Bookmark) Bookmark {
	if !b.Snapshot.IsDue() {
		b.Rescans = append(slices.Clip(b.Rescans), Rescan(p))
	}
	return b
}

// WithBackfill queues the rescan that a change of the stream's columns calls for, if any.
func (b Bookmark) WithBackfill(stream *plan.Stream) Bookmark {
	if stream.Backfill == nil {
		return b
	}
	return Apply(b, RescanDue{Filter: Filter(raw.And(stream.Backfill.Filter, stream.SinceStartDate())), IDs: stream.Backfill.IDs})
}

// withResyncFilter gives a resync among the rescans its filter, which the state does not keep.
func (b Bookmark) withResyncFilter(stream *plan.Stream) Bookmark {
	b.Rescans = slices.Clone(b.Rescans)
	for i, r := range b.Rescans {
		if r.Resync {
			b.Rescans[i].Filter = Filter(raw.And(stream.Resync, stream.SinceStartDate()))
		}
	}
	return b
}

// withResync queues the stream's resync if it is new. One that has left the settings is given up, since it may be what fails.
func (b Bookmark) withResync(stream *plan.Stream) Bookmark {
	if b.Resynced == stream.Digests.Resync {
		return b.withResyncFilter(stream)
	}
	if b.Rescanning && b.Rescans[0].Resync {
		b.Rescanning, b.Ranges = false, []raw.Range{}
	}
	b.Rescans = slices.DeleteFunc(slices.Clone(b.Rescans), func(r Rescan) bool { return r.Resync })
	if b.Resynced = stream.Digests.Resync; b.Resynced == "" {
		return b
	}
	return Apply(b, RescanDue{Resync: true}).withResyncFilter(stream)
}

// RescanBegun makes the first rescan the bookmark's ranges. It ends with the last of them.
type RescanBegun struct{}

func (RescanBegun) applyTo(b Bookmark) Bookmark {
	b.Rescanning, b.Ranges = true, []raw.Range{b.Rescans[0].IDs}
	return b
}

// Overflowed says that rows were written with values that had no column.
type Overflowed struct {
	Sightings []table.Sighting
	IDs       raw.Range
}

func (p Overflowed) applyTo(b Bookmark) Bookmark {
	if len(p.Sightings) > 0 {
		b.Table = b.Table.WithNew(p.Sightings, p.IDs)
	}
	return b
}
