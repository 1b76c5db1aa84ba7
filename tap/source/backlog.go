package source

import (
	"context"
	"math"
	"runtime"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// One cursor uses one of the server's cores, and that is what limits a backlog.
// So a long one is cut into slices of cluster time, which several cursors read
// ahead while the events are handed on in order. A bad cut costs only time.
const (
	// longBacklog is how many bytes of events are read before the rest is cut.
	longBacklog = 2 << 20
	// backlogBytes are shared among the slices ahead. With ordinary documents,
	// that keeps a run in 64 MB.
	backlogBytes = 8 << 20
)

// sliceCursors is no more than can be kept busy: more cursors mean shorter
// slices, and each slice costs the server as much as a few hundred events.
func (c *Client) sliceCursors() int {
	if !c.near.Load() {
		return 4
	}
	return min(max(2, runtime.GOMAXPROCS(0)), 4)
}

// slice is what the reader of one knows beside its end.
type slice struct {
	start bson.Timestamp
	// final is false if the oplog is known to go on past the end.
	final  bool
	cutter cutter // as it was at the cut

	batches, events int // read so far
}

// eventsLeft guesses how many events a slice's reader should ask for next. Too
// few cost a round trip, and too many are read twice.
func (r *changeReader) eventsLeft() int {
	s, seconds := r.slice, r.slice.cutter.seconds
	usual := float64(s.cutter.sliceBytes / s.cutter.eventBytes)
	left := usual * 3 / 4
	if done := seconds(r.at.Time) - seconds(s.start); s.events > 0 && done > 0 {
		left = min(left, float64(s.events)*max(0, seconds(r.until)-seconds(r.at.Time))/done)
	}
	// The margin doubles with each guess that fell short.
	return 1 + int(left+math.Ldexp(usual/64, min(s.batches, 6)))
}

// readBacklog goes on from where a first reader has stopped.
func (c *Client) readBacklog(ctx context.Context, first *changeReader, cutter *cutter, cursors int, each func(Changes) error) error {
	var ahead []*changeReader
	defer func() {
		for _, reader := range ahead {
			reader.stop()
		}
	}()
	from, planned := first.at, false
	fill := func() {
		for len(ahead) < cursors && !planned {
			end, watch := cutter.next(from.Time), *first.watch
			if planned = !end.Before(first.until); planned {
				end = first.until
			}
			reader := &changeReader{Client: c, watch: &watch, at: from, until: end, slice: &slice{start: from.Time, final: planned, cutter: *cutter}}
			reader.start(ctx)
			ahead, from = append(ahead, reader), LogPosition{Time: end}
		}
	}

	for fill(); len(ahead) > 0; {
		reader, size := ahead[0], 0
		for over := false; !over; {
			changes, open := <-reader.out
			if !open {
				return reader.err
			}
			if from.Time.Before(changes.quiet) {
				from = LogPosition{Time: changes.quiet}
			}
			size += cutter.observe(changes.Events)
			if over = changes.Last; over {
				ahead, first.watch.oversize = ahead[1:], reader.watch.oversize
				cutter.learn(reader.slice.start, reader.until, size)
				fill()
			}
			if err := each(changes); err != nil {
				return err
			}
		}
	}
	return nil
}

// trim drops what lies after end, which the next slice reads.
func (c *Changes) trim(end bson.Timestamp) {
	c.Idle = false
	if !c.Reached.Time.After(end) {
		return
	}
	next := c.Reached.Time
	if i := slices.IndexFunc(c.Events, func(event Event) bool { return event.Position.Time.After(end) }); i >= 0 {
		next, c.Events = c.Events[i].Position.Time, c.Events[:i]
	}
	c.Reached = LogPosition{}
	if len(c.Events) > 0 {
		c.Reached = c.Events[len(c.Events)-1].Position
	}
	c.quiet = previous(next)
}
