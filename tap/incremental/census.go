package incremental

import (
	"context"
	"slices"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/state"
)

// census counts the documents behind the windows, which no checksum covers. An
// _id can arrive there too: a restored document, or an integer that does not
// grow. The server's quick estimate shows when their number may have changed,
// and only then are they counted in the index.
//
// A run calls begin, reads the highest _ids, and calls recount and moveTo.
type census struct {
	reader Reader
	old    state.Bookmark
	off    bool

	now        state.Census
	hasOrphans bool // the estimate may include the leftovers of chunk migrations
}

func (c *census) begin(ctx context.Context) (err error) {
	if !c.off {
		c.now = c.old.Census
		c.now.Estimate, c.hasOrphans, err = c.reader.Estimate(ctx)
	}
	return err
}

// recount reports whether older documents were added since the last run.
// A delete in a window could hide one from the estimate, so it must know if a window has changed.
func (c *census) recount(ctx context.Context, highest []raw.Key, windowChanged bool) (grew bool, err error) {
	watermarks, estimate := c.old.Watermarks, c.now.Estimate
	unchanged := !windowChanged && estimate == c.old.Census.Estimate && len(highest) == len(watermarks) && !slices.ContainsFunc(highest, func(top raw.Key) bool {
		watermark, _ := state.WatermarkOf(watermarks, top.Class())
		return watermark.Last != top
	})
	if !c.now.Taken || unchanged || older(watermarks) == nil {
		return false, nil
	}
	recent, err := c.count(ctx, sinceWindows(watermarks, highest))
	expected := c.now.Older + recent + c.now.Error
	if err != nil || estimate == expected {
		return false, err
	}
	// Writers go on meanwhile, so the true total lies between two estimates.
	if later, _, err := c.reader.Estimate(ctx); err != nil || (estimate < expected && expected <= later) {
		return false, err
	}

	// An estimate includes writes that a majority does not have yet.
	if err := c.reader.CatchUp(ctx); err != nil {
		return false, err
	}
	c.now.Older, err = c.count(ctx, older(watermarks))
	c.now.Error = estimate - recent - c.now.Older
	return c.now.Older > c.old.Census.Older, err
}

// moveTo counts in the documents that the next windows leave behind. They are
// counted before they are read, so that none is counted but not emitted.
func (c *census) moveTo(ctx context.Context, next []state.Watermark, highest []raw.Key) (state.Census, error) {
	if c.off || older(next) == nil {
		return state.Census{Taken: !c.off, Estimate: c.now.Estimate}, nil
	}
	if c.now.Taken {
		var starts []raw.Key
		for _, watermark := range next {
			if old, _ := state.WatermarkOf(c.old.Watermarks, watermark.Class); watermark.From != old.From && watermark.From != watermark.Class.Floor() {
				starts = append(starts, watermark.From)
			}
		}
		left, err := c.count(ctx, sinceWindows(c.old.Watermarks, starts))
		c.now.Older += left
		return c.now, err
	}

	// A first load spares the count of the index, if nothing blurs the estimate.
	recent, err := c.count(ctx, sinceWindows(next, highest))
	if err != nil {
		return c.now, err
	}
	c.now.Taken, c.now.Older = true, c.now.Estimate-recent
	later, _, err := c.reader.Estimate(ctx)
	if err == nil && (later != c.now.Estimate || c.hasOrphans) {
		c.now.Older, err = c.count(ctx, older(next))
	}
	return c.now, err
}

func (c *census) count(ctx context.Context, ranges []raw.Range) (total int64, err error) {
	for _, ids := range ranges {
		count, err := c.reader.CountIDs(ctx, ids)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// older returns the _ids that the census counts.
func older(watermarks []state.Watermark) (ranges []raw.Range) {
	for _, watermark := range watermarks {
		if floor := watermark.Class.Floor(); watermark.From != floor {
			ranges = append(ranges, raw.Range{From: floor, Through: watermark.From})
		}
	}
	return ranges
}

// sinceWindows returns the _ids that follow the older ones, through each of these ends.
func sinceWindows(watermarks []state.Watermark, ends []raw.Key) (ranges []raw.Range) {
	for _, end := range ends {
		ids := raw.Range{From: end.Class().Floor(), Through: end}
		if watermark, known := state.WatermarkOf(watermarks, end.Class()); known && watermark.From != ids.From {
			ids = ids.Past(watermark.From)
		}
		ranges = append(ranges, ids)
	}
	return ranges
}
