package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
)

// Share is the ranges that a split has given to one part.
type Share struct {
	Part   int         `json:"part"`
	Ranges []raw.Range `json:"ranges"`
}

// ForPart returns the bookmark of one part. It lists the other parts' shares
// too, so any one part tells all that is left to read.
func (b Bookmark) ForPart(part int, shares []Share) Bookmark {
	b.InPart, b.Ranges, b.Elsewhere = true, []raw.Range{}, nil
	for _, share := range shares {
		if share.Part == part {
			b.Ranges = append(b.Ranges, share.Ranges...)
		} else {
			b.Elsewhere = append(b.Elsewhere, share)
		}
	}
	b.Watermarks = slices.Clone(b.Watermarks)
	for i, w := range b.Watermarks {
		b.Watermarks[i].BeforeSplit, b.Watermarks[i].Checksum = w.Checksum, Checksum{}
	}
	return b
}

// Join returns the ordinary bookmark that some of a split's parts add up to, by
// their numbers. The shares of the others stay to be read.
func Join(parts map[int]Bookmark) (joined Bookmark, err error) {
	var ranges []raw.Range
	for i, number := range slices.Sorted(maps.Keys(parts)) {
		part := parts[number]
		if i == 0 {
			joined = part
			joined.InPart, joined.Elsewhere, joined.Watermarks = false, nil, slices.Clone(part.Watermarks)
			for at, w := range part.Watermarks {
				joined.Watermarks[at].Checksum, joined.Watermarks[at].BeforeSplit = w.BeforeSplit, Checksum{}
			}
			for _, share := range part.Elsewhere {
				if _, present := parts[share.Part]; !present {
					ranges = append(ranges, share.Ranges...)
				}
			}
		}
		if !part.InPart || part.Version != joined.Version || part.Snapshot != joined.Snapshot || len(part.Watermarks) != len(joined.Watermarks) {
			return joined, fmt.Errorf("part %d has another snapshot than the others", number)
		}
		sums := make(Checksummed, len(part.Watermarks))
		for at, w := range part.Watermarks {
			sums[at] = w.Checksum
		}
		joined = Apply(joined, sums, Overflowed{part.Table.New, raw.Range{From: part.Table.NewFrom, Through: part.Table.NewThrough}})
		// Parts that have decided differently about quotes so make a clash, which a new snapshot mends.
		joined.QuotedIDs, joined.PlainIDs = joined.QuotedIDs|part.QuotedIDs, joined.PlainIDs|part.PlainIDs
		ranges = append(ranges, part.Ranges...)
	}
	joined = joined.withRanges(append([]raw.Range{}, ranges...))
	return joined, joined.check()
}

// ErrCollectionReplaced means that a part cannot read its share, which the next ordinary run will deal with.
var ErrCollectionReplaced = errors.New("the collection was dropped or replaced after the split")

// ResumePart is Resume for a part, which may change nothing that the others rely on.
func ResumePart(saved []byte, stream *plan.Stream) (Bookmark, error) {
	b, err := Parse(saved)
	if err != nil {
		return b, fmt.Errorf("state: the bookmark of %s: %w. Leave this part out, or split again", stream.ID, err)
	}
	if collection := stream.Collection; !collection.Exists() || (b.UUID != "" && collection.UUID != "" && b.UUID != collection.UUID) {
		return b, ErrCollectionReplaced
	}
	withNoClash := b
	withNoClash.PlainIDs = 0
	reason := outdatedBy(withNoClash, stream)
	if b.Method != stream.Method || b.Audit != stream.Audit {
		reason = "the replication method or the key has changed"
	}
	if b.Rescanning && b.Rescans[0].Resync && b.Resynced != stream.Digests.Resync {
		reason = "resync has changed"
	}
	if reason != "" {
		return b, fmt.Errorf("stream %s: since the split, %s. Give the part the split's settings and catalog, or merge and split again", stream.ID, reason)
	}
	return b.withResyncFilter(stream), nil
}
