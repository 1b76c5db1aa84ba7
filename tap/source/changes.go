package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
)

// Changes is one batch of a change stream.
type Changes struct {
	Events []Event
	// Reached is at or past the last event. Nothing before it is still to come.
	Reached LogPosition
	// Idle is true if the server had nothing more at the time.
	Idle bool
	last bool
}

const (
	// followWait only bounds an idle request: an event ends it at once.
	followWait = time.Second
	// DocumentDB gives no proof of how far an idle stream has come, and may hold
	// events back. Its bookmarks trail by this much, so they neither expire nor skip.
	unprovenLag = 30 * time.Minute
)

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
		release, err := c.acquire(ctx)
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
		if size += cutter.observe(changes.Events); !sliceable || changes.last || size < 2*sliceBytes {
			continue
		}
		if spare, release := c.acquireSpare(c.sliceCursors() - 1); spare > 0 {
			defer release()
			reader.stop()
			reader.at = changes.Reached
			cutter.learn(from.Time, reader.at.Time, size)
			return c.readBacklog(ctx, reader, &cutter, 1+spare, each)
		}
	}
	return reader.err
}

// changeReader reads one stretch of a change stream in a goroutine of its own.
type changeReader struct {
	*Client
	watch *Watch
	at    LogPosition
	until bson.Timestamp
	// moreFollows is true if the oplog is known to go on past until.
	moreFollows bool
	// gather is how many bytes of events it may read before they are wanted.
	gather     int
	firstBatch int

	out    chan Changes
	err    error // once out is closed
	cancel context.CancelFunc

	held      Changes
	heldBytes int
	lastNudge time.Time
}

func (r *changeReader) start(ctx context.Context) {
	ctx, r.cancel = context.WithCancel(ctx)
	r.out = make(chan Changes)
	go func() {
		defer close(r.out)
		defer r.cancel()
		r.err = r.retry(ctx, func(progressed func()) error {
			for {
				if err := r.read(ctx, progressed); !errors.Is(err, errReopen) {
					return err
				}
			}
		})
	}()
}

func (r *changeReader) stop() {
	r.cancel()
	for range r.out {
		continue
	}
}

// read reads from one cursor.
func (r *changeReader) read(ctx context.Context, progressed func()) error {
	r.nudge(ctx)
	command := r.watch.command(r.at, cmp.Or(r.firstBatch, firstBatchSize))
	if r.Server.Causal && !r.Server.Sharded && !r.until.IsZero() {
		// A lagging secondary would answer a start at this very time with silence,
		// and a token as if it were there.
		command = append(command, readConcern(r.until))
	}
	opened, err := r.open(ctx, r.watch.Database, command)
	if err != nil {
		return r.adapt(ctx, r.watch, err, true)
	}
	defer opened.close()
	opened.batches.SetMaxAwaitTime(r.wait())
	if r.gather > 0 {
		opened.batchBytes = sliceBatchBytes
	}

	var split fragments
	for first := true; ; first = false {
		documents, err := opened.next(ctx)
		if err != nil {
			return r.adapt(ctx, r.watch, err, false)
		}
		idle := len(documents) == 0 && !first
		if err := r.take(documents, &split); err != nil {
			return err
		}
		// The token after a batch shows how far the server has looked, matches or not.
		mark, unmarked := ParseToken(string(textField(bson.Raw(opened.batches.PostBatchResumeToken()), "_data")))
		switch {
		case split.pending() || !opened.more():
		case unmarked == nil && mark.Opaque():
			r.at = LogPosition{r.at.Time, mark.Token}
		case unmarked == nil:
			r.at = r.at.Advance(mark)
		case idle:
			r.at = r.at.Advance(Before(r.clock().Add(-unprovenLag)))
		}
		last := r.passedEnd(idle)
		if last || r.heldBytes >= r.gather {
			r.held.Reached, r.held.Idle, r.held.last = r.at, idle, last
			select {
			case r.out <- r.held:
				r.held, r.heldBytes = Changes{}, 0
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}

		if !first {
			progressed()
		}
		switch {
		case last:
			return nil
		case !opened.more():
			return errReopen
		case idle:
			r.nudge(ctx)
		}
	}
}

// take adds the events of a batch to those held.
func (r *changeReader) take(documents []bson.Raw, split *fragments) error {
	r.held.Events = slices.Grow(r.held.Events, max(len(documents), 3*r.firstBatch/2-len(r.held.Events)))
	for _, document := range documents {
		if r.heldBytes += len(document); r.watch.oversize == oversizeSplit {
			if document = split.add(document); document == nil {
				continue
			}
		}
		event, err := parseEvent(document, r.watch.Database)
		if err != nil {
			return err
		}
		if !r.at.Covers(event.Position) {
			r.held.Events = append(r.held.Events, event)
			r.at = r.at.Advance(event.Position)
		}
		if event.Operation == "invalidate" {
			// Only a start after its time gets past it.
			r.at = LogPosition{Time: event.Position.Time}
		}
	}
	return nil
}

// passedEnd never trusts silence alone where there is better proof: a mongos or
// a lagging secondary is silent while events are on their way.
func (r *changeReader) passedEnd(idle bool) bool {
	switch {
	case r.until.IsZero():
		return false
	case r.at.Time.After(r.until):
		return true
	case !r.Server.Causal:
		return idle
	default:
		// The events of a transaction share its time, so having reached it is not enough.
		return idle && !r.Server.Sharded && !r.moreFollows && r.at.Time.Equal(r.until)
	}
}

func (r *changeReader) wait() time.Duration {
	switch {
	case r.Server.Sharded && r.Server.Causal:
		return 20 * time.Millisecond
	case r.until.IsZero() || !r.Server.Causal:
		return followWait
	default:
		return time.Millisecond
	}
}

func (r *changeReader) clock() time.Time {
	if r.until.IsZero() {
		return time.Now()
	}
	return time.Unix(int64(r.until.T), 0)
}

// nudge has every shard write a no-op to its oplog. A mongos releases an event
// only once all shards have passed its time, and an idle shard writes just once
// in ten seconds. A linearizable read moves the cluster time on, and a shard
// that is asked to read after that time writes a no-op to get there. If either
// is refused, the run only waits longer.
func (r *changeReader) nudge(ctx context.Context) {
	if !r.Server.Sharded || !r.Server.Causal || time.Since(r.lastNudge) < 500*time.Millisecond {
		return
	}
	defer func() { r.lastNudge = time.Now() }()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := r.run(ctx, r.watch.Database, bson.D{
		{Key: "find", Value: r.watch.Readable}, {Key: "filter", Value: bson.M{"_id": bson.MinKey{}}}, idOnly,
		{Key: "readConcern", Value: bson.M{"level": "linearizable"}},
	}, readpref.Primary())
	if err != nil {
		return
	}
	later := timestamp(reply.Lookup("$clusterTime", "clusterTime"))
	everyShard := (&Watch{Collection: r.watch.Collection}).command(LogPosition{Time: later}, 0)
	everyShard = append(everyShard, readConcern(later))
	if opened, err := r.openOnPrimary(ctx, r.watch.Database, everyShard); err == nil {
		opened.close()
	}
}
