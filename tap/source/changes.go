package source

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Changes is one batch of a change stream.
type Changes struct {
	Events []Event
	// Reached is at or past the last event. Nothing before it is still to come.
	Reached LogPosition
	// Idle is true if the server had nothing more at the time.
	Idle bool
	// Last is true once the end that was asked for has been passed.
	Last bool

	// quiet, at the end of a slice, is a later time through which nothing else happened.
	quiet bson.Timestamp
}

// SharedPosition is Reached in a form that any collection's bookmark may hold.
func (c *Changes) SharedPosition() LogPosition {
	if last := len(c.Events) - 1; last >= 0 && c.Events[last].Key == nil && c.Events[last].Position == c.Reached {
		return c.Reached // a drop must not be read twice
	}
	return c.Reached.WithoutKey()
}

// Present returns the position that a snapshot taken after now starts from.
func (c *Client) Present(now Moment) LogPosition {
	if c.Server.Causal {
		return LogPosition{Time: now.Cluster}
	}
	// Without causal reads, the time only places a write within its second.
	return Before(time.Unix(int64(now.Cluster.T)-1, 0))
}

// Changes reads the events after from, in order. It returns once it has
// provably passed until; with a zero until it goes on for ever. It reopens
// after transient errors and invalidations, and fetches while each works.
func (c *Client) Changes(ctx context.Context, w *Watch, from LogPosition, until bson.Timestamp, each func(Changes) error) error {
	if !until.IsZero() {
		release, err := c.logSlots.acquire(ctx)
		if err != nil {
			return err
		}
		defer release()
	}
	head := readAhead(ctx, (&changeReader{client: c, watch: w, at: from, until: until}).read)
	defer head.stop()

	// A mongos reads its shards side by side already.
	sliceable := !until.IsZero() && c.Server.Causal && !c.Server.Sharded && !from.Opaque()
	var cutter cutter
	size := 0
	for changes := range head.batches {
		if err := each(changes); err != nil {
			return err
		}
		if size += cutter.observe(changes.Events); !sliceable || changes.Last || size < longBacklog || len(changes.Events) == 0 {
			continue
		}
		if spare, release := c.logSlots.acquireSpare(c.sliceCursors() - 1); spare > 0 {
			defer release()
			head.stop()
			cutter.sliceBytes = backlogBytes / (1 + spare)
			cutter.learnFrom(changes.Events)
			rest := backlog{client: c, watch: w, from: changes.Reached, until: until, cutter: cutter, cursors: 1 + spare}
			return rest.read(ctx, each)
		}
	}
	return head.err
}

// prefetch is a read that runs in a goroutine of its own, one batch ahead of its consumer.
type prefetch struct {
	batches chan Changes
	err     error // once batches is closed
	cancel  context.CancelFunc
}

func readAhead(ctx context.Context, read func(context.Context, func(Changes) error) error) *prefetch {
	ctx, cancel := context.WithCancel(ctx)
	p := &prefetch{batches: make(chan Changes), cancel: cancel}
	go func() {
		defer close(p.batches)
		defer cancel()
		p.err = read(ctx, func(changes Changes) error {
			select {
			case p.batches <- changes:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	}()
	return p
}

// stop returns once the goroutine has ended.
func (p *prefetch) stop() {
	p.cancel()
	for range p.batches {
		continue
	}
}
