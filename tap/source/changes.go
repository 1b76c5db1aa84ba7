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
	reader := &changeReader{Client: c, watch: w, at: from, until: until}
	reader.start(ctx)
	defer reader.stop()

	// A mongos reads its shards side by side already.
	sliceable := !until.IsZero() && c.Server.Causal && !c.Server.Sharded && !from.Opaque()
	var cutter cutter
	size := 0
	for changes := range reader.out {
		if err := each(changes); err != nil {
			return err
		}
		if size += cutter.observe(changes.Events); !sliceable || changes.Last || size < longBacklog {
			continue
		}
		if spare, release := c.logSlots.acquireSpare(c.sliceCursors() - 1); spare > 0 {
			defer release()
			reader.stop()
			reader.at, cutter.sliceBytes = changes.Reached, backlogBytes/(1+spare)
			cutter.learn(from.Time, reader.at.Time, size)
			return c.readBacklog(ctx, reader, &cutter, 1+spare, each)
		}
	}
	return reader.err
}
