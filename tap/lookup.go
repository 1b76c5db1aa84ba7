package tap

import (
	"cmp"
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/source"
)

// One lookup asks for at most this many documents, and for about this many bytes.
const (
	maxLookupIDs   = 2000
	maxLookupBytes = 2 << 20
	// assumedBytes is the size of a document until some have been looked up.
	assumedBytes = 32 << 10
)

// lookUp returns the present documents of as many of the first ids as fill about budget bytes.
func (f *feed) lookUp(ctx context.Context, reader source.Reader, ids []bson.RawValue, budget int) (found []bson.Raw, size int, err error) {
	count := min(len(ids), maxLookupIDs, 1+budget/int(cmp.Or(f.lookupBytes.Load(), assumedBytes)))
	if found, err = reader.Lookup(ctx, ids[:count]); err != nil {
		return nil, 0, err
	}
	for _, document := range found {
		size += len(document)
	}
	f.lookupBytes.Store(int64(1 + size/len(found)))
	return found, size, nil
}

// lookAhead looks up the documents of events that wait for their turn, so that
// the round trips overlap. What it leaves out, or fails at, is done in that turn.
//
// A later slice may so get an older document than an earlier one got. The event
// that made the newer one then comes later still, and sets the row right.
type lookAhead map[string]aheadOf // by collection

// aheadOf is a feed, and where it stood when the change stream was opened.
type aheadOf struct {
	*feed
	from source.LogPosition
}

func (g *group) newLookAhead() lookAhead {
	l := lookAhead{}
	for _, f := range g.feeds {
		if len(g.byCollection[f.collection.Name]) == 1 { // an event has room for one feed's document
			l[f.collection.Name] = aheadOf{f, f.bookmark.logPosition()}
		}
	}
	return l
}

func (l lookAhead) fill(ctx context.Context, events []source.Event) {
	waiting := map[*feed][]*source.Event{}
	for i := range events {
		event := &events[i]
		if f, ok := l[event.Collection]; ok && f.needsLookup(event) && f.settings.takes(event.Operation) && !f.from.Covers(event.Position) {
			waiting[f.feed] = append(waiting[f.feed], event)
		}
	}
	budget := maxLookupBytes
	for f, events := range waiting {
		reader, ids := f.readerByName(events[len(events)-1].Position.Time), make([]bson.RawValue, len(events))
		for i, event := range events {
			ids[i] = event.ID
		}
		for len(ids) > 0 {
			found, size, err := f.lookUp(ctx, reader, ids, budget)
			for i := range found {
				events[i].Present = &found[i]
			}
			if budget -= size; err != nil || budget < maxLookupBytes/8 {
				return
			}
			ids, events = ids[len(found):], events[len(found):]
		}
	}
}
