package tap

import (
	"github.com/cespare/xxhash/v2"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Tally is a count and a checksum that do not depend on order.
type Tally struct {
	Count int64  `json:"count"`
	Sum   uint64 `json:"sum,string"`
}

func (t *Tally) add(other Tally) { t.Count, t.Sum = t.Count+other.Count, t.Sum+other.Sum }

// tallies counts documents into the stretches of some positions.
type tallies struct {
	*stream
	stretches []stretch
}

type stretch struct {
	class      raw.Class
	from, last bson.RawValue
	whole      bool
	// The keys up to counted, or all of them, are in the position's tally already.
	counted    bson.RawValue
	allCounted bool
	Tally
}

// newTallies counts what a scan emits. A document whose key is an array may be
// read for one position, and must not count twice in another.
func (f *feed) newTallies() *tallies {
	t := f.talliesFor(f.bookmark.Positions)
	for i := range t.stretches {
		if unread := f.bookmark.Positions[i].Unread; unread != nil {
			t.stretches[i].counted = unread.After.Value()
		} else {
			t.stretches[i].allCounted = f.keyPath != nil
		}
	}
	return t
}

func (s *stream) talliesFor(positions []Position) *tallies {
	t := &tallies{stream: s, stretches: make([]stretch, len(positions))}
	for i := range positions {
		p := &positions[i] // other readers' commits are adding to its tally
		t.stretches[i] = stretch{class: p.Class, from: p.From.Value(), last: p.Last.Value(), whole: s.keyPath == nil && p.From == p.Class.Floor()}
	}
	return t
}

func (t *tallies) add(document bson.Raw) {
	for i := range t.stretches {
		if s := &t.stretches[i]; !s.allCounted && t.holds(s, document) {
			s.add(t.fingerprint(document))
		}
	}
}

func (t *tallies) holds(s *stretch, document bson.Raw) bool {
	inside := func(key bson.RawValue) bool {
		return raw.ClassOf(key.Type) == s.class &&
			(s.whole || (raw.Compare(key, s.from) >= 0 && raw.Compare(key, s.last) <= 0 && raw.Compare(key, s.counted) > 0))
	}
	if t.keyPath == nil {
		return inside(raw.Field(document, "_id"))
	}
	found, ordered := false, false
	raw.Along(document, t.keyPath, func(key bson.RawValue, _ bool) {
		if t.hasPosition(key) {
			found, ordered = found || inside(key), true
		}
	})
	return found || (s.class == raw.Other && !ordered)
}

// fingerprint is the tally of one document. Under a replication key it covers
// the content, so that a second edit within one tick of the key shows too.
func (s *stream) fingerprint(document bson.Raw) Tally {
	if s.keyPath != nil {
		return Tally{1, xxhash.Sum64(s.format.Mask.Apply(document))}
	}
	id := raw.Field(document, "_id")
	return Tally{1, xxhash.Sum64(id.Value) + uint64(id.Type)}
}

// moveTo adds the counts to the positions that they were made for, and starts again.
func (t *tallies) moveTo(positions []Position) {
	for i := range t.stretches {
		positions[i].add(t.stretches[i].Tally)
		t.stretches[i].Tally = Tally{}
	}
}
