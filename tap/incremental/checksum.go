package incremental

import (
	"github.com/cespare/xxhash/v2"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/state"
)

// checksum returns a document's bucket and hash. Under a replication key that
// covers the content, so that a second edit within one tick of the key shows too.
func (k keys) checksum(document bson.Raw) (bucket int, hash uint64) {
	if bucket, hash = hashID(document); !k.areIDs() {
		hash = xxhash.Sum64(k.mask.Apply(document))
	}
	return bucket, hash
}

func hashID(document bson.Raw) (bucket int, hash uint64) {
	id := idOf(document)
	hash = xxhash.Sum64(id.Value) + uint64(id.Type)
	return int(hash % state.BucketCount), hash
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
	// So are the documents of the unchanged buckets, up to a key.
	unchanged        state.BucketSet
	unchangedThrough bson.RawValue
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
		s.windows[i].unchanged, s.windows[i].unchangedThrough = w.Unchanged, w.UnchangedThrough.Value()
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
		if w := &s.windows[i]; !w.allSummed && s.holds(w, document) && !s.isUnchanged(w, document) {
			s.sums[i].Add(s.keys.checksum(document))
		}
	}
}

// Skips implements snapshot.Summer. A document with several keys may be new under any of them.
func (s *summer) Skips(document bson.Raw) bool {
	for i := range s.windows {
		if s.isUnchanged(&s.windows[i], document) {
			count := 0
			s.keys.each(document, func(bson.RawValue) { count++ })
			return count == 1
		}
	}
	return false
}

// isUnchanged reports whether the check of the last window has covered a document.
func (s *summer) isUnchanged(w *window, document bson.Raw) (found bool) {
	if w.unchanged == 0 {
		return false
	}
	s.keys.each(document, func(key bson.RawValue) {
		found = found || (raw.ClassOf(key.Type) == w.class && (!s.keys.hasWindow(w.class) || raw.Compare(key, w.unchangedThrough) <= 0))
	})
	bucket, _ := hashID(document)
	return found && w.unchanged.Has(bucket)
}

// Take implements snapshot.Summer.
func (s *summer) Take() (sums state.Checksummed) {
	sums, s.sums = s.sums, make(state.Checksummed, len(s.sums))
	return sums
}

func (s *summer) holds(w *window, document bson.Raw) (found bool) {
	s.keys.each(document, func(key bson.RawValue) { found = found || w.holds(key) || (w.class == raw.Other && key.IsZero()) })
	return found
}

func (w *window) holds(key bson.RawValue) bool {
	return raw.ClassOf(key.Type) == w.class &&
		(w.wholeClass || (raw.Compare(key, w.from) >= 0 && raw.Compare(key, w.last) <= 0 && raw.Compare(key, w.summed) > 0))
}
