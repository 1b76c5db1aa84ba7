package tap

import (
	"context"
	"slices"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

// A position's checksum covers only the stretch behind its highest _id. An older
// _id can arrive too: a restored document, or an integer that does not grow. So
// the bookmark counts the older documents. The server's quick count shows when
// their number may have changed, and only then are they counted in the index.

// census takes one run's counts.
type census struct {
	reader   source.Reader
	estimate int64 // from before the highest _ids were read
}

// hasStretch reports whether only the highest _ids of a class are checked.
func hasStretch(class raw.Class) bool { return class == raw.Number || class == raw.ObjectID }

// recent returns the _ids of a position that its checksum covers, through top.
func recent(p Position, top raw.Key) raw.Range {
	if p.From == p.Class.Floor() {
		return raw.Range{From: p.From, Through: top}
	}
	return raw.Range{After: p.From, Through: top}
}

func older(positions []Position) (ranges []raw.Range) {
	for _, p := range positions {
		if p.From != p.Class.Floor() {
			ranges = append(ranges, raw.Range{From: p.Class.Floor(), Through: p.From})
		}
	}
	return ranges
}

func (c census) count(ctx context.Context, ranges []raw.Range) (total int64, err error) {
	for _, ids := range ranges {
		count, err := c.reader.CountIDs(ctx, ids)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// countRecent counts all that are not older than the positions' stretches, through the highest _ids.
func (c census) countRecent(ctx context.Context, b *Bookmark, highest []raw.Key) (int64, error) {
	var ranges []raw.Range
	for _, top := range highest {
		ranges = append(ranges, recent(b.positionOrFloor(top.Class()), top))
	}
	return c.count(ctx, ranges)
}

func (b *Bookmark) positionOrFloor(class raw.Class) Position {
	if p := b.position(class); p != nil {
		return *p
	}
	return Position{Class: class, From: class.Floor()}
}

// recount reports whether older documents were added since the bookmark's census, and returns that census as of now.
func (f *feed) recount(ctx context.Context, c census, highest []raw.Key) (_ Census, grew bool, err error) {
	now := f.bookmark.Census
	unchanged := now.Estimate == c.estimate && !slices.ContainsFunc(highest, func(top raw.Key) bool {
		return f.bookmark.positionOrFloor(top.Class()).Last != top
	})
	if now.Estimate = c.estimate; !now.Taken || unchanged || older(f.bookmark.Positions) == nil {
		return now, false, nil
	}
	recent, err := c.countRecent(ctx, f.bookmark, highest)
	if err != nil {
		return now, false, err
	}
	// Writers go on meanwhile, so the true total lies between two estimates.
	expected := now.Older + recent + now.Error
	if c.estimate == expected {
		return now, false, nil
	}
	if later, err := c.reader.Estimate(ctx); err != nil || (c.estimate < expected && expected <= later) {
		return now, false, err
	}

	// An estimate includes writes that a majority does not have yet.
	moment, err := f.run.client.Now(ctx)
	if err != nil {
		return now, false, err
	}
	c.reader = f.reader(moment.Cluster).Unfiltered()
	exact, err := c.count(ctx, older(f.bookmark.Positions))
	return Census{Taken: true, Estimate: c.estimate, Older: exact, Error: c.estimate - recent - exact}, exact > now.Older, err
}

// moveCensus counts in the documents that the next positions leave behind. They
// are counted before they are read, so that none is counted but not emitted.
func (f *feed) moveCensus(ctx context.Context, c census, now Census, next []Position, highest []raw.Key) (_ Census, err error) {
	switch {
	case older(next) == nil:
		return Census{Taken: true, Estimate: c.estimate}, nil
	case now.Taken:
		var left []raw.Range
		for _, p := range next {
			if before := f.bookmark.positionOrFloor(p.Class); before.From != p.From {
				left = append(left, recent(before, p.From))
			}
		}
		count, err := c.count(ctx, left)
		now.Older += count
		return now, err
	}

	// A first load spares the count of the index, if no write blurs the estimate.
	// That of a sharded cluster includes the leftovers of chunk migrations.
	recent, err := c.countRecent(ctx, &Bookmark{Positions: next}, highest)
	if err != nil {
		return now, err
	}
	now.Taken, now.Older = true, c.estimate-recent
	later, err := c.reader.Estimate(ctx)
	if err == nil && (later != c.estimate || f.run.client.Server.Sharded) {
		now.Older, err = c.count(ctx, older(next))
	}
	return now, err
}
