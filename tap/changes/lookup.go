package changes

import (
	"cmp"
	"context"
	"sync/atomic"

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

// lookups fetches the present documents of events.
type lookups struct {
	reader    Reader
	meanBytes *atomic.Int64 // of the documents last found
}

// fetch returns the documents of as many of the first ids as fill about budget bytes.
func (l lookups) fetch(ctx context.Context, ids []bson.RawValue, budget int) (found []bson.Raw, size int, err error) {
	count := min(len(ids), maxLookupIDs, 1+budget/int(cmp.Or(l.meanBytes.Load(), assumedBytes)))
	if found, err = l.reader.Lookup(ctx, ids[:count]); err != nil {
		return nil, 0, err
	}
	for _, document := range found {
		size += len(document)
	}
	l.meanBytes.Store(int64(1 + size/len(found)))
	return found, size, nil
}

// lookAhead looks up the documents of events that wait for their turn, so that
// the round trips overlap. What it leaves out, or fails at, is done in that turn.
//
// A later slice may so get an older document than an earlier one got. The event
// that made the newer one then comes later still, and sets the row right.
type lookAhead map[namespace]awaited

// awaited is a member, and where it stood when the change stream was opened.
type awaited struct {
	member *member
	from   source.LogPosition
}

func (f *Follower) newLookAhead() lookAhead {
	l := lookAhead{}
	for _, m := range f.members {
		if len(f.byCollection[namespaceOf(m.collection)]) == 1 { // an event has room for one member's document
			l[namespaceOf(m.collection)] = awaited{m, m.position()}
		}
	}
	return l
}

func (l lookAhead) fill(ctx context.Context, events []source.Event) {
	waiting := map[*member][]*source.Event{}
	for i := range events {
		event := &events[i]
		a, ok := l[namespace{event.Database, event.Collection}]
		if ok && needsLookup(a.member.out.Plan, event) && a.member.run.Settings.Takes(event.Operation) && !a.from.Covers(event.Position) {
			waiting[a.member] = append(waiting[a.member], event)
		}
	}
	budget := maxLookupBytes
	for m, events := range waiting {
		fetcher, ids := lookups{m.lookupReader(events[len(events)-1].Position.Time), &m.lookupBytes}, make([]bson.RawValue, len(events))
		for i, event := range events {
			ids[i] = event.ID
		}
		for len(ids) > 0 {
			found, size, err := fetcher.fetch(ctx, ids, budget)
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
