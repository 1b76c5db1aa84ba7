package tap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

// tailKeys is the length of the stretch for keys that grow but hold no time.
const tailKeys = 10000

// syncIncremental finishes an interrupted scan, and then reads what is new.
func (f *feed) syncIncremental(ctx context.Context, reader source.Reader, now source.Moment) error {
	if len(f.bookmark.Ranges) > 0 {
		if err := f.scan(ctx, reader.Searching(f.unreadFilter()), never); err != nil {
			return err
		}
	}
	next, err := f.planIncrement(ctx, reader, now.Wall)
	if err == nil {
		err = f.commit(ctx, func(b *Bookmark) {
			if b.Snapshot.isDue() {
				b.begin(f.collection)
				if !f.sweeps {
					b.Version = 0
				}
			}
			b.Positions, b.Ranges, b.Census = next.positions, next.ranges, next.census
			if len(b.Ranges) == 0 {
				b.Value = b.highestObjectID()
			}
		})
	}
	f.split = false
	if err == nil && len(next.ranges) > 0 && next.census.Older > 0 {
		// The scan must see all that was counted, whichever member it reads from.
		now, err = f.run.client.Now(ctx)
		reader = f.reader(now.Cluster)
	}
	if err == nil {
		err = f.scan(ctx, reader.Searching(f.unreadFilter()), never)
	}
	if err == nil && f.bookmark.Snapshot.isRunning() {
		err = f.completeSnapshot(ctx, reader)
	}
	return err
}

// increment is what a run is to read, and where that will leave the bookmark.
type increment struct {
	positions []Position
	ranges    []*raw.Range
	census    Census
}

// planIncrement moves each class's position to its highest key, and returns the
// ranges of _ids that must be read to get there.
func (f *feed) planIncrement(ctx context.Context, reader source.Reader, now time.Time) (planned increment, err error) {
	counts := census{reader: reader.Unfiltered()}
	counted := f.keyPath == nil && f.settings.LateSeconds > 0
	if counted {
		if counts.estimate, err = reader.Estimate(ctx); err != nil {
			return planned, err
		}
	}
	highest, err := f.highestKeys(ctx, reader)
	var backdated bool
	if err == nil && counted {
		planned.census, backdated, err = f.recount(ctx, counts, highest)
	}
	if err == nil {
		planned.positions, planned.ranges, err = f.advanceAll(ctx, reader, highest, backdated, now)
	}
	if err == nil && counted {
		planned.census, err = f.moveCensus(ctx, counts, planned.census, planned.positions, highest)
	}
	return planned, err
}

func (f *feed) advanceAll(ctx context.Context, reader source.Reader, highest []raw.Key, backdated bool, now time.Time) ([]Position, []*raw.Range, error) {
	positions, ranges := []Position{}, []*raw.Range{}
	for _, top := range highest {
		next, unread, err := f.advance(ctx, reader, top, now)
		if err != nil {
			return nil, nil, err
		}
		if lowest := f.lowestKey(next.Class); backdated && hasStretch(next.Class) && raw.Compare(lowest.Value(), next.From.Value()) < 0 {
			f.log.Info(fmt.Sprintf("reading all %s ids again: some arrived far behind the highest. "+
				"LOG_BASED, or a replication_key such as updated_at, would read only the changes", next.Class))
			next.Tally, unread = Tally{}, &raw.Range{From: lowest}
		}
		switch {
		case unread == nil:
		case f.keyPath == nil:
			unread.Through = top
			ranges = append(ranges, unread)
		default:
			// The search has no upper bound: a document that is edited all the
			// time would be past it whenever the scan got there.
			next.Unread, ranges = unread, []*raw.Range{{}}
		}
		positions = append(positions, next)
	}
	for _, old := range f.bookmark.Positions {
		if !slices.ContainsFunc(positions, func(p Position) bool { return p.Class == old.Class }) {
			old.Unread = nil
			positions = append(positions, old) // its documents are all gone, for now
		}
	}
	return positions, ranges, nil
}

// advance returns a class's next position, and the lower bound of its unread
// keys, or nil if there are none.
func (f *feed) advance(ctx context.Context, reader source.Reader, top raw.Key, now time.Time) (next Position, unread *raw.Range, err error) {
	class, old := top.Class(), f.bookmark.position(top.Class())
	lowest := f.lowestKey(class)
	next = Position{Class: class, From: lowest, Last: top}
	if old != nil {
		next.From = old.From
	}
	if isOrdered(class) && (f.keyPath != nil || hasStretch(class)) {
		if old != nil {
			next.Last = raw.Max(top, old.Last)
		}
		if old == nil || next.Last != old.Last || class == raw.ObjectID || class == raw.Date {
			start, err := f.stretchStart(ctx, reader, next, now)
			if err != nil {
				return next, nil, err
			}
			// What lies before the last stretch was never tallied.
			next.From = raw.Max(next.From, start)
		}
		next.Last = raw.Max(next.Last, next.From)
	}
	if old == nil {
		return next, &raw.Range{From: lowest}, nil
	}

	intact, err := f.checkStretch(ctx, reader, *old, &next)
	switch {
	case err != nil || (intact && next.Last == old.Last):
		return next, nil, err
	case intact:
		return next, &raw.Range{After: old.Last}, nil
	case old.From == class.Floor() && f.keyPath == nil && class != raw.Number && old.Count > 1:
		f.log.Info(fmt.Sprintf("reading all %s ids again: they arrive in no order, and some were added or deleted. "+
			"LOG_BASED, or a replication_key such as updated_at, would read only the changes", class))
	default:
		f.log.Info(fmt.Sprintf("reading the latest keys of type %s again: some arrived late, or were changed or deleted", class))
	}
	next.Tally = Tally{}
	return next, &raw.Range{From: old.From}, nil
}

// lowestKey is where a class begins: at start_date, if its keys hold a time.
func (f *feed) lowestKey(class raw.Class) raw.Key {
	switch start := f.settings.StartDate; {
	case !start.IsZero() && class == raw.ObjectID:
		return raw.ObjectIDAt(start.Unix())
	case !start.IsZero() && class == raw.Date && f.keyPath != nil:
		return raw.KeyFor(bson.NewDateTimeFromTime(start))
	case f.keyPath != nil:
		return raw.KeyOf(keyFloors[class])
	}
	return class.Floor()
}

// stretchStart returns the lowest key that a late write is expected to have.
func (f *feed) stretchStart(ctx context.Context, reader source.Reader, next Position, now time.Time) (raw.Key, error) {
	last, window := next.Last.Value(), f.settings.LateSeconds
	switch {
	case next.Class == raw.ObjectID:
		return raw.ObjectIDAt(min(last.ObjectID().Timestamp().Unix(), now.Unix()) - window), nil
	case next.Class == raw.Date:
		latest := min(last.DateTime(), now.UnixMilli())
		return raw.KeyFor(bson.DateTime(min(latest, latest-1000*window))), nil
	case window == 0:
		return next.Last, nil
	case f.keyPath == nil && !raw.IsInteger(last):
		return next.From, nil
	}
	var start raw.Key
	var err error
	if keys := (raw.Range{From: next.From, Through: next.Last}); f.keyPath == nil {
		start, err = reader.TopID(ctx, keys, tailKeys-1)
	} else {
		var document bson.Raw
		document, err = reader.Top(ctx, f.rule.ReplicationKey, keys, tailKeys-1)
		start, _ = f.highestIn(document, next.Class)
	}
	return cmp.Or(start, next.From), err
}

// checkStretch reports whether the server still has exactly what was emitted in
// the old stretch. It tallies the part that is in the next one too.
func (f *feed) checkStretch(ctx context.Context, reader source.Reader, old Position, next *Position) (intact bool, err error) {
	if f.settings.LateSeconds == 0 && f.keyPath == nil && old.Class != raw.ObjectID {
		return true, nil
	}
	keys := raw.Range{From: old.From, Through: old.Last}
	if old.Count == unknownCount {
		keys.From = next.From
	}
	var found Tally
	kept := f.talliesFor([]Position{*next})
	count := func(documents []bson.Raw, _ bool) error {
		for _, document := range documents {
			found.add(f.fingerprint(document))
			kept.add(document)
		}
		return nil
	}
	if f.keyPath == nil {
		err = reader.ScanIDs(ctx, keys, count)
	} else {
		err = reader.Searching(f.keyFilter(old.Class, keys)).ScanRows(ctx, func() error {
			found, kept.stretches[0].Tally = Tally{}, Tally{}
			return nil
		}, count)
	}
	next.Tally = kept.stretches[0].Tally
	return found == old.Tally || old.Count == unknownCount, err
}
