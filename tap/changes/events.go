package changes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tap-mongodb/tap/output"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// apply hands each member its events, and then moves every bookmark, idle ones
// too, to the end of the batch.
func (f *Follower) apply(ctx context.Context, changes source.Changes, following bool) error {
	routed := f.route(changes.Events)
	f.each(ctx, slices.Collect(maps.Keys(routed)), func(m *member) error { return m.applyEvents(ctx, routed[m]) })

	streams := make([]*output.Stream, len(f.members))
	for i, m := range f.members {
		streams[i] = m.out
	}
	if err := f.run.Target.CommitAll(ctx, streams, state.LogAdvanced{To: changes.SharedPosition()}); err != nil {
		return err
	}
	if len(changes.Events) > 0 && !changes.Last {
		f.progressed()
	}
	fresh := changes.Reached.Wall()
	if changes.Idle && !f.run.Server.Sharded {
		fresh = time.Now()
	}
	for _, m := range f.members {
		m.out.Task.FreshAsOf(fresh)
	}
	for m := range routed {
		if following && m.phase().IsDue() {
			return errSnapshotDue
		}
	}
	if len(f.members) == 0 {
		return errSnapshotDue // there is nothing left to read for
	}
	return nil
}

// route returns the events that each member has yet to see.
func (f *Follower) route(events []source.Event) map[*member][]*source.Event {
	routed, positions := map[*member][]*source.Event{}, map[*member]source.LogPosition{}
	for i := range events {
		event := &events[i]
		members := f.byCollection[namespace{event.Database, event.Collection}]
		if event.Collection == "" {
			members = slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool { return event.Database != "" && m.collection.Database != event.Database })
		} else if event.RenamedTo != "" {
			members = slices.Concat(members, f.byCollection[namespace{event.Database, event.RenamedTo}])
		}
		for _, m := range members {
			position, known := positions[m]
			if !known {
				position = m.position()
				positions[m] = position
			}
			if !position.Covers(event.Position) {
				routed[m] = append(routed[m], event)
			}
		}
	}
	return routed
}

// applyEvents writes a member's part of a batch. Documents vanish with some
// events, and no delete says so. The events before such a one keep the old
// version, and the snapshot is made due before the bookmark passes it.
func (m *member) applyEvents(ctx context.Context, events []*source.Event) error {
	stream, written := m.out.Plan, 0
	for i, event := range events {
		reason := vanishing(event, stream.Collection.Name)
		if reason == "" {
			continue
		}
		if event.RenamedTo == stream.Collection.Name {
			if err := stream.CheckRename(event.Collection); err != nil {
				return err
			}
		}
		if err := m.emit(ctx, events[written:i]); err != nil {
			return err
		}
		if err := m.out.Restart(ctx, true, errors.New("the collection "+reason)); err != nil {
			return err
		}
		written = i
	}
	return m.emit(ctx, events[written:])
}

// vanishing says how an event took a collection's documents away, or returns "".
func vanishing(event *source.Event, collection string) string {
	switch {
	case event.Operation == "drop" || event.Operation == "dropDatabase":
		return "was dropped"
	case event.Operation != "rename":
		return ""
	case event.RenamedTo == collection:
		return "was replaced by a rename or $out"
	}
	return "was renamed"
}

// emit writes the events that the settings want. It begins them again if ids
// come to need quotes, or if their lookups reach another collection.
func (m *member) emit(ctx context.Context, events []*source.Event) (err error) {
	stream := m.out.Plan
	events = slices.DeleteFunc(events, func(event *source.Event) bool {
		return !stream.Settings.Takes(event.Operation) || (event.Key == nil && !stream.TakesEventsAboutNoDocument())
	})
	events = withoutOverwritten(stream, events)
	for len(events) > 0 && err == nil {
		switch err = m.write(ctx, events); {
		case errors.Is(err, output.ErrIDClash):
			err = m.out.Restart(ctx, false, err)
		case errors.Is(err, source.ErrCollectionChanged):
			var found source.Collection
			if found, err = m.run.Deployment.Refresh(ctx, stream.Collection); err == nil {
				err = stream.CheckOrigin(found)
			}
			if err == nil {
				m.lookUpIn(found)
			}
		default:
			return err
		}
	}
	return err
}

func (m *member) write(ctx context.Context, events []*source.Event) error {
	reader := m.lookupReader(events[len(events)-1].Position.Time)
	resolver, err := newResolver(ctx, m.out.Plan, lookups{reader, &m.lookupBytes}, events)
	if err != nil {
		return err
	}
	buffer := m.out.NewBuffer(reader, false)
	defer buffer.Discard()
	for i, event := range events {
		row, wanted, err := resolver.row(ctx, event)
		if err == nil && wanted {
			err = buffer.Add(ctx, &row)
		}
		if err == nil && (buffer.Full() || i == len(events)-1) {
			err = buffer.Flush(ctx, state.LogAdvanced{To: event.Position, AtDocument: event.Key != nil})
		}
		if err != nil {
			return fmt.Errorf("%s event of %s: %w", event.Operation, event.Position.Wall().Format(time.RFC3339), err)
		}
	}
	return nil
}
