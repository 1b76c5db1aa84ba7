package tap

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/source"
)

// One lookup asks for at most this many documents, and for about this many bytes.
const (
	maxLookupIDs   = 2000
	maxLookupBytes = 2 << 20
)

// lookUp returns the present documents of as many of the first ids as fill about budget bytes.
func (f *feed) lookUp(ctx context.Context, reader source.Reader, ids []bson.RawValue, budget int) (found []bson.Raw, size int, err error) {
	count := min(len(ids), maxLookupIDs, 1+budget/int(1+f.lookupBytes.Load()))
	if found, err = reader.Lookup(ctx, ids[:count]); err != nil {
		return nil, 0, err
	}
	for _, document := range found {
		size += len(document)
	}
	f.lookupBytes.Store(int64(size / len(found)))
	return found, size, nil
}

// lookAhead looks up the documents of events that wait for their turn, so that
// the round trips overlap. What it leaves out, or fails at, is done in that turn.
//
// A later slice may so get an older document than an earlier one got. The event
// that made the newer one then comes later still, and sets the row right.
func (g *group) lookAhead(ctx context.Context, events []source.Event) {
	waiting := map[*feed][]*source.Event{}
	for i := range events {
		event := &events[i]
		if feeds := g.byCollection[event.Collection]; len(feeds) == 1 && feeds[0].needsLookup(event) && feeds[0].settings.takes(event.Operation) {
			waiting[feeds[0]] = append(waiting[feeds[0]], event)
		}
	}
	budget := maxLookupBytes
	for f, events := range waiting {
		ids := make([]bson.RawValue, len(events))
		for i, event := range events {
			ids[i] = event.ID
		}
		found, size, _ := f.lookUp(ctx, f.readerByName(events[len(events)-1].Position.Time), ids, budget)
		for i := range found {
			events[i].Present = &found[i]
		}
		if budget -= size; budget <= 0 {
			return
		}
	}
}
