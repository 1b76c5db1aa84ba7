package incremental

import (
	"cmp"
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/state"
)

// maxListed bounds the documents of a window that are kept in memory.
const maxListed = 100_000

// recount is what the server has in a watermark's window now.
type recount struct {
	found state.Checksum
	// kept is the part that is in the next window too, by bucket.
	kept [state.BucketCount]struct {
		count int64
		sum   uint64
		short uint32
	}
	// listed has every document, if they have an order and are not too many.
	listed []listedKey
}

type listedKey struct {
	key    raw.Key
	hash   uint64
	bucket uint8
	isKept bool
}

// checkWindow compares the old window with what was emitted of it. It returns
// nil if they are the same, else the lower bound of what must be read again.
// The next watermark gets the checksum of the rest, and the buckets that need not be.
func (p planner) checkWindow(ctx context.Context, old state.Watermark, next *state.Watermark) (unread *raw.Range, err error) {
	if p.settings.LateSeconds == 0 && p.keys.areIDs() && old.Class != raw.ObjectID {
		return nil, nil
	}
	now, err := p.recount(ctx, old, *next)
	if err != nil {
		return nil, err
	}
	unchanged := ^state.BucketSet(0)
	if (now.found.Count != old.Count || now.found.Sum != old.Sum) && !old.Assumed {
		unread, unchanged = &raw.Range{From: cmp.Or(now.firstNew(old.Checksum), old.From)}, now.unchangedBuckets(old.Checksum)
		if p.keys.areIDs() && !p.keys.hasWindow(old.Class) && next.Last != old.Last {
			// Only the server can tell such ids from those in the window.
			if err := p.reader.ScanIDs(ctx, raw.Range{After: old.Last, Through: next.Last}, func(documents []bson.Raw, _ bool) error {
				for _, document := range documents {
					bucket, _ := hashID(document)
					unchanged &^= 1 << bucket
				}
				return nil
			}); err != nil {
				return nil, err
			}
		}
		next.Unchanged, next.UnchangedThrough = unchanged, old.Last
		for _, each := range now.listed {
			if each.isKept && !unchanged.Has(int(each.bucket)) && raw.Compare(each.key.Value(), unread.From.Value()) < 0 {
				next.Add(int(each.bucket), each.hash)
			}
		}
	}
	for bucket, kept := range now.kept {
		if unchanged.Has(bucket) {
			next.Count, next.Sum, next.Buckets[bucket] = next.Count+kept.count, next.Sum+kept.sum, kept.short
		}
	}
	return unread, nil
}

func (p planner) recount(ctx context.Context, old, next state.Watermark) (*recount, error) {
	window, nextWindow := raw.Range{From: old.From, Through: old.Last}, p.keys.newSummer([]state.Watermark{next})
	if old.Assumed {
		window.From = next.From
	}
	now, hasOrder := &recount{}, p.keys.hasWindow(old.Class)
	add := func(documents []bson.Raw, _ bool) error {
		for _, document := range documents {
			bucket, hash := p.keys.checksum(document)
			now.found.Add(bucket, hash)
			isKept := nextWindow.holds(&nextWindow.windows[0], document)
			if kept := &now.kept[bucket]; isKept {
				kept.count, kept.sum, kept.short = kept.count+1, kept.sum+hash, kept.short+uint32(hash>>32)
			}
			if key, inArray := p.keys.highestIn(document, old.Class); hasOrder && !inArray && now.found.Count <= maxListed {
				now.listed = append(now.listed, listedKey{key, hash, uint8(bucket), isKept})
			}
		}
		return nil
	}
	var err error
	if p.keys.areIDs() {
		err = p.reader.ScanIDs(ctx, window, add)
	} else {
		err = p.reader.ScanRows(ctx, p.keys.filter(old.Class, window), func() error { *now = recount{}; return nil }, add)
	}
	if int64(len(now.listed)) < now.found.Count {
		now.listed = nil
	}
	return now, err
}

// unchangedBuckets is empty if the short sums cannot show where the difference is.
func (r *recount) unchangedBuckets(emitted state.Checksum) (unchanged state.BucketSet) {
	for bucket, sum := range r.found.Buckets {
		if sum == emitted.Buckets[bucket] {
			unchanged |= 1 << bucket
		}
	}
	if unchanged == ^state.BucketSet(0) {
		return 0
	}
	return unchanged
}

// firstNew looks for documents with consecutive keys that make up the whole
// difference, and returns the lowest of those keys, or none. That is how inserts
// look when one stray key has put the watermark far above them.
func (r *recount) firstNew(emitted state.Checksum) raw.Key {
	count, want := int(r.found.Count-emitted.Count), r.found.Sum-emitted.Sum
	if count <= 0 {
		return raw.Key{}
	}
	slices.SortFunc(r.listed, func(a, b listedKey) int { return raw.Compare(a.key.Value(), b.key.Value()) })
	var sum uint64
	for last, each := range r.listed {
		if sum += each.hash; last >= count {
			sum -= r.listed[last-count].hash
		}
		if last+1 >= count && sum == want {
			return r.listed[last+1-count].key
		}
	}
	return raw.Key{}
}
