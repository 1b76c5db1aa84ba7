package incremental

import (
	"github.com/cespare/xxhash/v2"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/state"
)

// checksum is that of one document. Under a replication key it covers the
// content, so that a second edit within one tick of the key shows too.
func (k keys) checksum(document bson.Raw) state.Checksum {
	if !k.areIDs() {
		return state.Checksum{Count: 1, Sum: xxhash.Sum64(k.mask.Apply(document))}
	}
	id := raw.Field(document, "_id")
	return state.Checksum{Count: 1, Sum: xxhash.Sum64(id.Value) + uint64(id.Type)}
}

// summer sums documents into the windows that hold their keys.
type summer struct {
	keys    keys
	windows []window
	sums    state.Checksummed
}

type window struct {
	class      raw.Class
	from, last bson.RawValue
	wholeClass bool
	// The keys up to summed, or all of them, are in the watermark's checksum already.
	summed    bson.RawValue
	allSummed bool
}

func (k keys) newSummer(watermarks []state.Watermark) *summer {
	s := &summer{keys: k, sums: make(state.Checksummed, len(watermarks))}
	for _, w := range watermarks {
		s.windows = append(s.windows, window{class: w.Class, from: w.From.Value(), last: w.Last.Value(), wholeClass: k.areIDs() && w.From == w.Class.Floor()})
	}
	return s
}

// newScanSummer sums what a scan emits. A document whose key is an array may be
// read for one watermark, and must not count twice in another.
func (k keys) newScanSummer(watermarks []state.Watermark) *summer {
	s := k.newSummer(watermarks)
	for i, w := range watermarks {
		if w.Unread != nil {
			s.windows[i].summed = w.Unread.After.Value()
		} else {
			s.windows[i].allSummed = !k.areIDs()
		}
	}
	return s
}

// Add implements snapshot.Summer.
func (s *summer) Add(document bson.Raw) {
	for i := range s.windows {
		if w := &s.windows[i]; !w.allSummed && s.holds(w, document) {
			s.sums[i] = s.sums[i].Plus(s.keys.checksum(document))
		}
	}
}

// Take implements snapshot.Summer.
func (s *summer) Take() (sums state.Checksummed) {
	sums, s.sums = s.sums, make(state.Checksummed, len(s.sums))
	return sums
}

func (s *summer) holds(w *window, document bson.Raw) bool {
	if s.keys.areIDs() {
		return w.holds(raw.Field(document, "_id"))
	}
	found, ordered := false, false
	raw.Along(document, s.keys.path, func(key bson.RawValue, _ bool) {
		if s.keys.isOrdered(key) {
			found, ordered = found || w.holds(key), true
		}
	})
	return found || (w.class == raw.Other && !ordered)
}

func (w *window) holds(key bson.RawValue) bool {
	return raw.ClassOf(key.Type) == w.class &&
		(w.wholeClass || (raw.Compare(key, w.from) >= 0 && raw.Compare(key, w.last) <= 0 && raw.Compare(key, w.summed) > 0))
}
