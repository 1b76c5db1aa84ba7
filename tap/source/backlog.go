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
	backlogBytes = 6 << 20
)

// sliceCursors is no more than can be kept busy: more cursors mean shorter
// slices, and each slice costs the server as much as a few hundred events.
func (c *Client) sliceCursors() int {
	if !c.near.Load() {
		return 4
	}
	return min(max(2, runtime.GOMAXPROCS(0)), 4)
}

// backlog is the part of a change stream that is read in slices.
type backlog struct {
	client  *Client
	watch   *Watch
	from    LogPosition // where the next slice starts
	until   bson.Timestamp
	cutter  cutter
	cursors int

	ahead  []*slice
	allCut bool
}

func (b *backlog) read(ctx context.Context, each func(Changes) error) error {
	defer b.stop()
	size := 0
	for b.cut(ctx); len(b.ahead) > 0; {
		s := b.ahead[0]
		changes, open := <-s.batches
		if !open {
			return s.err
		}
		if b.from.Time.Before(changes.quiet) {
			b.from = LogPosition{Time: changes.quiet}
		}
		if size += b.cutter.observe(changes.Events); changes.Last {
			b.ahead, b.watch.oversize = b.ahead[1:], s.reader.watch.oversize
			b.cutter.learn(s.start, s.reader.until, size)
			b.cut(ctx)
			size, changes.Last = 0, len(b.ahead) == 0
		} else if size > 2*b.cutter.sliceBytes && b.isBurst(s, changes.Events) {
			b.stop()
			b.ahead, b.from, b.allCut, b.watch.oversize, size = nil, changes.Reached, false, s.reader.watch.oversize, 0
			b.cut(ctx)
		}
		if err := each(changes); err != nil {
			return err
		}
	}
	return nil
}

func (b *backlog) stop() {
	for _, s := range b.ahead {
		s.stop()
	}
}

// isBurst reports whether so much is left of a slice, at the pace of its latest
// events, that the other cursors had better drop their slices and share it.
func (b *backlog) isBurst(s *slice, latest []Event) bool {
	if len(latest) == 0 {
		return false
	}
	c := &b.cutter
	c.learnFrom(latest)
	return c.seconds(s.reader.until)-c.seconds(c.latest) > 2*float64(b.cursors)*c.stride
}

// cut gives each free cursor the next slice.
func (b *backlog) cut(ctx context.Context) {
	for len(b.ahead) < b.cursors && !b.allCut {
		end, watch := b.cutter.next(b.from.Time), *b.watch
		if b.allCut = !end.Before(b.until); b.allCut {
			end = b.until
		}
		s := &slice{start: b.from.Time, cutter: b.cutter}
		s.reader = changeReader{client: b.client, watch: &watch, at: b.from, until: end, mustPassEnd: !b.allCut, batchSize: s.eventsLeft}
		s.prefetch = readAhead(ctx, s.read)
		b.ahead, b.from = append(b.ahead, s), LogPosition{Time: end}
	}
}

// slice is a span of cluster time that one cursor reads ahead.
type slice struct {
	*prefetch
	reader changeReader
	start  bson.Timestamp
	cutter cutter // as it was at the cut

	replies, events int // read so far
}

// read gathers the slice's batches, so that its cursor need not wait for its turn.
func (s *slice) read(ctx context.Context, each func(Changes) error) error {
	var held []Event
	heldBytes := 0
	return s.reader.read(ctx, func(changes Changes) error {
		s.replies, s.events = s.replies+1, s.events+len(changes.Events)
		for i := range changes.Events {
			heldBytes += len(changes.Events[i].Raw)
		}
		if held != nil {
			changes.Events = append(held, changes.Events...)
		}
		if held = changes.Events; !changes.Last && heldBytes < s.cutter.sliceBytes*3/2 {
			return nil
		}
		if held, heldBytes = nil, 0; s.reader.mustPassEnd {
			changes.trim(s.reader.until)
		}
		if lookAhead := s.reader.watch.LookAhead; lookAhead != nil {
			lookAhead(ctx, changes.Events)
		}
		return each(changes)
	})
}

// eventsLeft guesses how many events to ask for next. Too few cost a round
// trip, and too many are read twice.
func (s *slice) eventsLeft() int {
	seconds, at := s.cutter.seconds, s.reader.at.Time
	usual := float64(s.cutter.sliceBytes / s.cutter.eventBytes)
	left := usual * 3 / 4
	if s.reader.client.IsDistant() {
		left = usual * 1.1 // one reply then holds most slices whole
	}
	if done := seconds(at) - seconds(s.start); s.events > 0 && done > 0 {
		left = min(left, float64(s.events)*max(0, seconds(s.reader.until)-seconds(at))/done)
	}
	// The margin doubles with each guess that fell short, also if the events before the slice were far larger than its own.
	return int(left + max(1+math.Ldexp(usual/64, min(s.replies, 6)), math.Ldexp(1, min(s.replies, 10))))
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
