package incremental

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/state"
)

// windowKeys is the length of the window for keys that grow but hold no time.
const windowKeys = 10000

const useAnotherMethod = "LOG_BASED, or a replication_key such as updated_at, would read only the changes"

// planner decides what one run reads.
type planner struct {
	reader   Reader
	keys     keys
	settings *config.Settings
	log      *slog.Logger
	now      time.Time
	bookmark state.Bookmark
}

// plan moves each class's watermark to its highest key, and gives the ranges of
// _ids that must be read to get there.
func (p planner) plan(ctx context.Context) (next state.IncrementPlanned, err error) {
	counts := census{reader: p.reader, old: p.bookmark, off: !p.keys.areIDs() || p.settings.LateSeconds == 0}
	if err := counts.begin(ctx); err != nil {
		return next, err
	}
	highest, err := p.highestKeys(ctx)
	if err != nil {
		return next, err
	}
	watermarks, unreads := make([]state.Watermark, len(highest)), make([]*raw.Range, len(highest))
	for i, top := range highest {
		if watermarks[i], unreads[i], err = p.advance(ctx, top); err != nil {
			return next, err
		}
	}
	backdated, err := counts.recount(ctx, highest, slices.ContainsFunc(unreads, func(unread *raw.Range) bool { return unread != nil }))
	if err != nil {
		return next, err
	}

	for i, top := range highest {
		watermark, unread := watermarks[i], unreads[i]
		lowest := p.lowestKey(watermark.Class)
		if backdated && p.keys.hasWindow(watermark.Class) && raw.Compare(lowest.Value(), watermark.From.Value()) < 0 {
			p.log.Info(fmt.Sprintf("reading all %s ids again: some arrived far behind the highest. %s", watermark.Class, useAnotherMethod))
			watermark.Checksum, watermark.Unchanged, unread = state.Checksum{}, 0, &raw.Range{From: lowest}
		}
		switch {
		case unread == nil:
		case p.keys.areIDs():
			unread.Through = top
			next.Ranges = append(next.Ranges, *unread)
		default:
			// The search has no upper bound: a document that is edited all the
			// time would be past it whenever the scan got there.
			watermark.Unread, next.Ranges = unread, []raw.Range{{}}
		}
		next.Watermarks = append(next.Watermarks, watermark)
	}
	for _, old := range p.bookmark.Watermarks {
		if _, moved := state.WatermarkOf(next.Watermarks, old.Class); !moved {
			old.Unread, old.Unchanged = nil, 0
			next.Watermarks = append(next.Watermarks, old) // its documents are all gone, for now
		}
	}
	next.Census, err = counts.moveTo(ctx, next.Watermarks, highest)
	return next, err
}

// advance returns a class's next watermark, and the lower bound of its unread
// keys, or nil if there are none.
func (p planner) advance(ctx context.Context, top raw.Key) (next state.Watermark, unread *raw.Range, err error) {
	class := top.Class()
	old, known := state.WatermarkOf(p.bookmark.Watermarks, class)
	if !known {
		old.From = p.lowestKey(class)
	}
	next = state.Watermark{Class: class, From: old.From, Last: top}
	if p.keys.hasWindow(class) {
		next.Last = raw.Max(top, old.Last)
		if next.Last != old.Last || old.Count > windowKeys+windowKeys/20 || class == raw.ObjectID || class == raw.Date {
			start, err := p.windowStart(ctx, next)
			if err != nil {
				return next, nil, err
			}
			// What lies before the last window is in no checksum.
			next.From = raw.Max(next.From, start)
		}
		next.Last = raw.Max(next.Last, next.From)
	}
	if !known {
		return next, &raw.Range{From: old.From}, nil
	}

	switch unread, err = p.checkWindow(ctx, old, &next); {
	case err != nil || (unread == nil && next.Last == old.Last):
		return next, nil, err
	case unread == nil:
		return next, &raw.Range{After: old.Last}, nil
	case old.From == class.Floor() && p.keys.areIDs() && class != raw.Number && old.Count > 1 && unread.From == old.From:
		p.log.Info(fmt.Sprintf("reading all %s ids again: they arrive in no order, and some were added or deleted. %s", class, useAnotherMethod))
	default:
		p.log.Info(fmt.Sprintf("reading the latest keys of type %s again: some arrived late, or were changed or deleted", class))
	}
	return next, unread, nil
}

// lowestKey is where a class begins: at start_date, if its keys hold a time.
func (p planner) lowestKey(class raw.Class) raw.Key {
	switch start := p.settings.StartDate; {
	case !start.IsZero() && class == raw.ObjectID:
		return raw.ObjectIDAt(start.Unix())
	case !start.IsZero() && class == raw.Date && !p.keys.areIDs():
		return raw.KeyFor(bson.NewDateTimeFromTime(start))
	case !p.keys.areIDs():
		return raw.KeyOf(keyFloors[class])
	}
	return class.Floor()
}

// windowStart returns the lowest key that a late write is expected to have.
func (p planner) windowStart(ctx context.Context, next state.Watermark) (start raw.Key, err error) {
	last, seconds := next.Last.Value(), p.settings.LateSeconds
	switch window := (raw.Range{From: next.From, Through: next.Last}); {
	case next.Class == raw.ObjectID:
		return raw.ObjectIDAt(min(last.ObjectID().Timestamp().Unix(), p.now.Unix()) - seconds), nil
	case next.Class == raw.Date:
		latest := min(last.DateTime(), p.now.UnixMilli())
		return raw.KeyFor(bson.DateTime(min(latest, latest-1000*seconds))), nil // the first, if the second overflows
	case seconds == 0:
		return next.Last, nil
	case !p.keys.areIDs():
		var document bson.Raw
		document, err = p.reader.Top(ctx, p.keys.field, window, windowKeys-1)
		start, _ = p.keys.highestIn(document, next.Class)
	default:
		start, err = p.reader.TopID(ctx, window, windowKeys-1)
	}
	return cmp.Or(start, next.From), err
}

// highestKeys returns the highest key of each class that the collection holds.
func (p planner) highestKeys(ctx context.Context) ([]raw.Key, error) {
	if p.keys.areIDs() {
		return p.reader.HighestIDs(ctx)
	}
	field, collection := p.keys.field, p.reader.Collection()
	var tops map[raw.Class]raw.Key // nil unless one pass has found them all
	if !collection.Computed() && p.reader.LacksIndex(ctx, field) {
		tops = p.reader.HighestByClass(ctx, field)
		p.log.Warn(fmt.Sprintf("the replication key has no index, so each run searches the whole collection; "+
			"create one with db.getCollection(%q).createIndex({%q: 1, \"_id\": 1})", collection.Name, field))
	}
	highest := []raw.Key{{}} // raw.Other
	for _, class := range p.keys.classes {
		top, err := tops[class], error(nil)
		if tops == nil {
			top, err = p.highestKey(ctx, class)
		}
		if err != nil {
			return nil, err
		}
		if top.IsZero() || !p.keys.isOrdered(top.Value()) {
			continue
		}
		highest = append(highest, top)
		_, known := state.WatermarkOf(p.bookmark.Watermarks, class)
		if !known && class != raw.Date && class != raw.ObjectID && !p.settings.StartDate.IsZero() {
			p.log.Warn(fmt.Sprintf("start_date does not bound a replication key of type %s, so all of those are read; a filter on %s would", class, field))
		}
	}
	if len(highest) == 1 && p.bookmark.Snapshot.IsDue() {
		p.log.Warn(fmt.Sprintf("no document has a date, number, string or ObjectId in %q; check the replication key's spelling", field))
	}
	return highest, nil
}

// highestKey searches on until it finds a plain value or nothing. An array sorts
// by its highest element, which may be of another class.
func (p planner) highestKey(ctx context.Context, class raw.Class) (top raw.Key, err error) {
	for above := (raw.Range{From: raw.KeyOf(keyFloors[class])}); ; above = above.Past(top) {
		document, err := p.reader.Top(ctx, p.keys.field, above, 0)
		found, inArray := p.keys.highestIn(document, class)
		if err != nil || found.IsZero() || found == top {
			return top, err
		}
		if top = found; !inArray {
			return top, nil
		}
	}
}
