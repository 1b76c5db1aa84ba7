package source

import (
	"context"
	"errors"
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

// changeReader reads a change stream from a position until a time, or for ever if that is zero.
type changeReader struct {
	client *Client
	watch  *Watch
	at     LogPosition
	until  bson.Timestamp
	// mustPassEnd says that the oplog is known to go on past until.
	mustPassEnd bool
	// batchSize, if set, says how many events to ask for next.
	batchSize func() int

	lastNoOps time.Time
}

// read hands each batch on, and reopens the cursor where it must.
func (r *changeReader) read(ctx context.Context, each func(Changes) error) error {
	return r.client.retry(ctx, func(progressed func()) error {
		for {
			if err := r.readCursor(ctx, progressed, each); !errors.Is(err, errReopen) {
				return err
			}
		}
	})
}

func (r *changeReader) readCursor(ctx context.Context, progressed func(), each func(Changes) error) error {
	r.requestNoOps(ctx)
	firstBatch := firstBatchSize
	if r.batchSize != nil {
		firstBatch = r.batchSize()
	}
	command := r.watch.command(r.at, firstBatch)
	if r.client.Server.Causal && !r.client.Server.Sharded && !r.until.IsZero() {
		// A lagging secondary would answer a start at this very time with silence,
		// and a token as if it were there.
		command = append(command, readConcern(r.until))
	}
	opened, err := r.client.open(ctx, r.watch.runsOn(), command)
	if err != nil {
		return r.client.adapt(ctx, r.watch, err, true)
	}
	defer opened.close()
	opened.batches.SetMaxAwaitTime(r.wait())

	var split fragments
	for first := true; ; first = false {
		documents, err := opened.next(ctx)
		if err != nil {
			return r.client.adapt(ctx, r.watch, err, false)
		}
		idle := len(documents) == 0 && !first
		events, err := r.parse(documents, &split)
		if err != nil {
			return err
		}
		if !split.pending() && opened.more() {
			r.takeMark(opened.batches.PostBatchResumeToken(), idle)
		}
		last := r.passedEnd(idle)
		if err := each(Changes{Events: events, Reached: r.at, Idle: idle, Last: last}); err != nil {
			return err
		}

		if idle || (!first && len(events) > 0) { // skipping what was read before is no progress
			progressed()
		}
		switch {
		case last:
			return nil
		case !opened.more():
			return errReopen
		case idle:
			r.requestNoOps(ctx)
		case r.batchSize != nil:
			opened.limit(r.batchSize())
		}
	}
}

// parse returns the new events of a batch, and moves past them.
func (r *changeReader) parse(documents []bson.Raw, split *fragments) ([]Event, error) {
	events, known := make([]Event, 0, len(documents)), names{}
	for _, document := range documents {
		if r.watch.oversize == oversizeSplit {
			if document = split.add(document); document == nil {
				continue
			}
		}
		event, err := parseEvent(document, known)
		if err != nil {
			return nil, err
		}
		if !r.at.Covers(event.Position) {
			events = append(events, event)
			r.at = r.at.Advance(event.Position)
		}
		if event.Operation == "invalidate" {
			// Only a start after its time gets past it.
			r.at = LogPosition{Time: event.Position.Time}
		}
	}
	return events, nil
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
	case !r.client.Server.Causal:
		return idle
	default:
		// The events of a transaction share its time, so having reached it is not enough.
		return idle && !r.client.Server.Sharded && !r.mustPassEnd && r.at.Time.Equal(r.until)
	}
}

func (r *changeReader) wait() time.Duration {
	switch {
	case r.client.Server.Sharded && r.client.Server.Causal:
		return 20 * time.Millisecond
	case r.until.IsZero() || !r.client.Server.Causal:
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

// requestNoOps has every shard write a no-op to its oplog. A mongos releases an event
// only once all shards have passed its time, and an idle shard writes just once
// in ten seconds. A linearizable read moves the cluster time on, and a shard
// that is asked to read after that time writes a no-op to get there. If either
// is refused, the run only waits longer.
func (r *changeReader) requestNoOps(ctx context.Context) {
	if !r.client.Server.Sharded || !r.client.Server.Causal || time.Since(r.lastNoOps) < 500*time.Millisecond {
		return
	}
	defer func() { r.lastNoOps = time.Now() }()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := r.client.run(ctx, r.watch.Database, bson.D{
		{Key: "find", Value: r.watch.Readable}, {Key: "filter", Value: bson.M{"_id": bson.MinKey{}}}, idOnly,
		{Key: "readConcern", Value: bson.M{"level": "linearizable"}},
	}, readpref.Primary())
	if err != nil {
		return
	}
	later := timestamp(reply.Lookup("$clusterTime", "clusterTime"))
	everyShard := (&Watch{Collection: r.watch.Collection}).command(LogPosition{Time: later}, 0)
	everyShard = append(everyShard, readConcern(later))
	if opened, err := r.client.openOnPrimary(ctx, r.watch.Database, everyShard); err == nil {
		opened.close()
	}
}
