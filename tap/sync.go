package tap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mongodb/singer"
	"tap-mongodb/singer/batch"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/source"
)

// ErrInterrupted is the cause to cancel a sync with, on a signal.
var ErrInterrupted = errors.New("interrupted before the end; the next run goes on from the last STATE")

var errTimeUp = errors.New("max_run_seconds has passed")

// Pace says how often a run checkpoints. Tests quicken it to see every step.
type Pace struct {
	// State is the time between STATE messages.
	State time.Duration
	// ChunkBytes of records are written, and checkpointed, at once.
	ChunkBytes int
	// Slice is how long a LOG_BASED snapshot scans before it catches up.
	Slice time.Duration
}

// DefaultPace is the pace of real runs.
var DefaultPace = Pace{State: time.Second, ChunkBytes: 128 << 10, Slice: 2 * time.Second}

// Job is the input and output of a sync. Catalog may be nil.
type Job struct {
	Catalog *singer.Catalog
	State   *singer.State
	Out     io.Writer
	Meter   *progress.Meter
	Pace    Pace
}

// run is what the streams of one sync share.
type run struct {
	*Tap
	Job
	writer *singer.Writer
	files  *batch.Store // nil without batch_config
	start  source.Moment
	abort  context.CancelCauseFunc
	feeds  []*feed
}

// Sync writes the selected streams. Every STATE is safe to resume from. A
// stream that fails does not stop the others, and keeps its last safe bookmark.
func (t *Tap) Sync(ctx context.Context, job Job) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if limit := t.settings.MaxRunSeconds; limit > 0 {
		timer := time.AfterFunc(time.Duration(limit*float64(time.Second)), func() { abort(errTimeUp) })
		defer timer.Stop()
	}
	r := &run{Tap: t, Job: job, abort: abort}
	p, err := r.prepare(ctx)
	if err != nil {
		return r.outcome(ctx, err)
	}

	r.writer = singer.NewWriter(job.Out, job.State, job.Pace.State)
	if err = r.announce(ctx); err == nil {
		r.readStreams(ctx, p)
	}
	return r.outcome(ctx, errors.Join(err, r.writer.Close()))
}

// readStreams brings the change streams up to date first, since their bookmarks
// can expire, and keeps them so while it scans the other streams.
func (r *run) readStreams(ctx context.Context, p *plan) {
	var groups, caughtUp sync.WaitGroup
	scansDone := make(chan struct{})
	for _, group := range r.groupChangeStreams(ctx, p) {
		caughtUp.Add(1)
		groups.Go(func() { group.sync(ctx, caughtUp.Done, scansDone) })
	}
	caughtUp.Wait()

	scanned := slices.DeleteFunc(slices.Clone(r.feeds), func(f *feed) bool { return f.method == LogBased })
	r.eachFeed(scanned, func(f *feed) { f.finish(ctx, f.runScans(ctx)) })
	close(scansDone)
	groups.Wait()
}

// prepare does all that can fail before anything is written.
func (r *run) prepare(ctx context.Context) (*plan, error) {
	p, err := r.plan(ctx, r.Catalog, r.State)
	if err != nil {
		return nil, err
	}
	if r.start, err = r.client.Now(ctx); err != nil {
		return nil, fmt.Errorf("reading the cluster time: %w", err)
	}
	if r.settings.Batch != nil {
		if r.files, err = batch.Open(ctx, r.settings.Batch, Name, r.State, r.log); err != nil {
			return nil, fmt.Errorf("batch_config: %w", err)
		}
	}
	follows := false
	for _, s := range p.streams {
		follows = follows || s.method == LogBased
		if s.method == LogBased && s.bookmark.logPosition().IsZero() && !r.client.Server.Standalone() {
			s.bookmark.setLogPosition(r.client.Present(r.start))
		}
		r.feeds = append(r.feeds, r.newFeed(ctx, s))
	}
	if r.settings.Follow && !follows {
		r.log.Warn("follow has no effect, since no stream is LOG_BASED")
	}
	return p, nil
}

// announce writes each SCHEMA, any sweep that is to be repeated, and a STATE with a whole bookmark for every stream.
func (r *run) announce(ctx context.Context) error {
	for _, f := range r.feeds {
		lines := f.schemaMessages(r.files != nil)
		if f.bookmark.SweepAgain {
			lines = append(lines, f.sweepMessages()...)
		}
		if err := r.writer.Write(ctx, lines, func() { f.bookmark.SweepAgain = false }); err != nil {
			return err
		}
	}
	return r.writer.Checkpoint(ctx)
}

// eachFeed does some work for the feeds that have not failed, several at a time.
func (r *run) eachFeed(feeds []*feed, work func(*feed)) {
	var group errgroup.Group
	group.SetLimit(r.settings.Parallelism)
	for _, f := range feeds {
		if f.err == nil {
			group.Go(func() error { work(f); return nil })
		}
	}
	_ = group.Wait() // a feed keeps its own error
}

// outcome logs the summary, and returns what the exit code depends on.
func (r *run) outcome(ctx context.Context, err error) error {
	var failed, unfinished []string
	for _, f := range r.feeds {
		f.report()
		if f.err != nil {
			failed = append(failed, fmt.Sprintf("stream %s: %v", f.id, f.err))
		} else if !f.done {
			unfinished = append(unfinished, f.id+f.remainder())
		}
	}
	if r.writer != nil {
		r.Meter.Summarize()
	}

	cause := context.Cause(ctx)
	switch {
	case errors.Is(cause, singer.ErrOutput):
		return cause
	case err != nil && !errors.Is(err, cause):
		return err
	case len(failed) == 1:
		return errors.New(failed[0])
	case len(failed) > 1:
		return fmt.Errorf("%d of %d streams failed, first %s", len(failed), len(r.feeds), failed[0])
	case cause == nil || (err == nil && len(unfinished) == 0):
		return nil
	case errors.Is(cause, errTimeUp) && r.writer == nil:
		return errors.New("max_run_seconds passed before the first stream could start; raise it")
	case errors.Is(cause, errTimeUp) || (r.settings.Follow && errors.Is(cause, ErrInterrupted)):
		if len(unfinished) > 5 {
			unfinished = append(unfinished[:5], fmt.Sprintf("and %d more", len(unfinished)-5))
		}
		r.log.Info("stopped at a checkpoint; left for the next run: " + strings.Join(unfinished, ", "))
		return nil
	}
	return cause
}
