package source

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"tap-mongodb/tap/raw"
)

const (
	// followWait only bounds an idle request: an event ends it at once.
	followWait = time.Second
	// DocumentDB gives no proof of how far an idle stream has come, and may hold
	// events back. Its bookmarks trail by this much, so they neither expire nor skip.
	unprovenLag = 30 * time.Minute
)

// changeReader reads one stretch of a change stream in a goroutine of its own.
type changeReader struct {
	*Client
	watch *Watch
	at    LogPosition
	until bson.Timestamp
	slice *slice // nil unless it reads ahead of others

	out    chan Changes
	err    error // once out is closed
	cancel context.CancelFunc

	held      []Event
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
	firstBatch := firstBatchSize
	if r.slice != nil {
		firstBatch = r.eventsLeft()
	}
	command := r.watch.command(r.at, firstBatch)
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
		if !split.pending() && opened.more() {
			r.takeMark(opened.batches.PostBatchResumeToken(), idle)
		}
		last := r.passedEnd(idle)
		if last || r.slice == nil || r.heldBytes >= r.slice.cutter.sliceBytes*3/2 {
			if err := r.handOn(ctx, idle, last); err != nil {
				return err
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
		case r.slice != nil:
			r.slice.batches, r.slice.events = r.slice.batches+1, r.slice.events+len(documents)
			opened.limit(r.eventsLeft())
		}
	}
}

// handOn waits until the held events are taken.
func (r *changeReader) handOn(ctx context.Context, idle, last bool) error {
	changes := Changes{Events: r.held, Reached: r.at, Idle: idle, Last: last}
	if r.slice != nil && !r.slice.final {
		changes.trim(r.until)
	}
	if r.slice != nil && r.watch.LookAhead != nil {
		r.watch.LookAhead(ctx, changes.Events)
	}
	select {
	case r.out <- changes:
		r.held, r.heldBytes = nil, 0
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take adds the events of a batch to those held.
func (r *changeReader) take(documents []bson.Raw, split *fragments) error {
	if r.held == nil && r.slice != nil {
		r.held = make([]Event, 0, 3*len(documents)/2) // the first batch is most of a slice
	}
	r.held = slices.Grow(r.held, len(documents))
	known := names{}
	for _, document := range documents {
		r.heldBytes += len(document)
		if r.watch.oversize == oversizeSplit {
			if document = split.add(document); document == nil {
				continue
			}
		}
		event, err := parseEvent(document, r.watch.Database, known)
		if err != nil {
			return err
		}
		if !r.at.Covers(event.Position) {
			r.held = append(r.held, event)
			r.at = r.at.Advance(event.Position)
		}
		if event.Operation == "invalidate" {
			// Only a start after its time gets past it.
			r.at = LogPosition{Time: event.Position.Time}
		}
	}
	return nil
}

// takeMark moves on to the token after a batch, which shows how far the server
// has looked, matches or not.
func (r *changeReader) takeMark(token []byte, idle bool) {
	switch mark, unmarked := ParseToken(string(text(raw.Field(token, "_data")))); {
	case unmarked == nil && mark.Opaque():
		r.at = LogPosition{r.at.Time, mark.Token}
	case unmarked == nil:
		r.at = r.at.Advance(mark)
	case idle:
		r.at = r.at.Advance(Before(r.clock().Add(-unprovenLag)))
	}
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
		return idle && !r.Server.Sharded && (r.slice == nil || r.slice.final) && r.at.Time.Equal(r.until)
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
