package tap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

// apply hands each feed its events, and then moves every bookmark, idle ones
// too, to the end of the batch.
func (g *group) apply(ctx context.Context, changes source.Changes, following bool) error {
	routed := map[*feed][]*source.Event{}
	for i := range changes.Events {
		event := &changes.Events[i]
		feeds := g.byCollection[event.Collection]
		if event.Collection == "" {
			feeds = g.feeds
		} else if event.RenamedTo != "" {
			feeds = slices.Concat(feeds, g.byCollection[event.RenamedTo])
		}
		for _, f := range feeds {
			if !f.bookmark.logPosition().Covers(event.Position) {
				routed[f] = append(routed[f], event)
			}
		}
	}
	g.eachOf(ctx, slices.Collect(maps.Keys(routed)), func(f *feed) error { return f.applyEvents(ctx, routed[f]) })

	reached := changes.SharedPosition()
	err := g.run.writer.Write(ctx, nil, func() {
		for _, f := range g.feeds {
			f.bookmark.advance(reached)
		}
	})
	if len(changes.Events) > 0 && !changes.Last {
		g.progressed()
	}
	fresh := changes.Reached.Wall()
	if changes.Idle && !g.run.client.Server.Sharded {
		fresh = time.Now()
	}
	for _, f := range g.feeds {
		f.task.FreshAsOf(fresh)
	}
	for f := range routed {
		if err == nil && following && f.bookmark.Snapshot.isDue() {
			err = errSnapshotDue
		}
	}
	if err == nil && len(g.feeds) == 0 {
		err = errSnapshotDue // there is nothing left to read for
	}
	return err
}

// applyEvents writes a feed's part of a batch. Documents vanish with some
// events, and no delete says so. The events before such a one keep the old
// version, and the snapshot is made due before the bookmark passes it.
func (f *feed) applyEvents(ctx context.Context, events []*source.Event) error {
	written := 0
	for i, event := range events {
		reason := f.vanishing(event)
		if reason == "" {
			continue
		}
		if err := f.emitWanted(ctx, events[written:i]); err != nil {
			return err
		}
		if err := f.restart(ctx, dueAfterDrop, errors.New("the collection "+reason)); err != nil {
			return err
		}
		written = i
	}
	return f.emitWanted(ctx, events[written:])
}

func (f *feed) emitWanted(ctx context.Context, events []*source.Event) error {
	events = slices.DeleteFunc(events, func(event *source.Event) bool {
		return !f.settings.takes(event.Operation) || (event.Key == nil && !f.takesEventsAboutNoDocument())
	})
	err := f.emitEvents(ctx, events)
	for errors.Is(err, record.ErrIDClash) {
		if err = f.restart(ctx, due, err); err == nil {
			err = f.emitEvents(ctx, events)
		}
	}
	return err
}

// vanishing says how an event took the collection's documents away, or returns "".
func (f *feed) vanishing(event *source.Event) string {
	switch {
	case event.Operation == "drop" || event.Operation == "dropDatabase":
		return "was dropped"
	case event.Operation != "rename":
		return ""
	case event.RenamedTo == f.collection.Name:
		return "was replaced by a rename or $out"
	}
	return "was renamed"
}

func (f *feed) emitEvents(ctx context.Context, events []*source.Event) error {
	if len(events) == 0 {
		return nil
	}
	resolver, err := f.newResolver(ctx, events)
	if err != nil {
		return err
	}
	out := f.newEmitter(false)
	for i, event := range events {
		row, wanted, err := resolver.row(ctx, event)
		if err == nil && wanted {
			err = out.add(&row)
		}
		if err == nil && (out.full() || i == len(events)-1) {
			err = out.flush(ctx, func(b *Bookmark) {
				b.advance(event.Position)
				b.Gone = b.Gone && event.Key == nil
			})
		}
		if err != nil {
			return fmt.Errorf("%s event of %s: %w", event.Operation, event.Position.Wall().Format(time.RFC3339), err)
		}
	}
	return nil
}
