package tap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mongodb/singer"
	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/source"
)

// ErrInterrupted is the cause to cancel a sync with, on a signal.
var ErrInterrupted = errors.New("interrupted before the end; the next run goes on from the last STATE")

var (
	errTimeUp       = errors.New("max_run_seconds has passed")
	errStreamFailed = errors.New("a stream has failed")
)

// Pace says how often a run checkpoints. Tests quicken it to see every step.
type Pace struct {
	// State is the time between STATE messages.
	State time.Duration
	// ChunkBytes of records are written, and checkpointed, at once.
	ChunkBytes int
	// Slice is how long a LOG_BASED snapshot scans before it catches up.
	Slice time.Duration
	// KeepAlive is how often a change stream that is done catches up again while
	// other streams are scanned, so that its bookmarks do not expire. Zero means a minute.
	KeepAlive time.Duration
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
	feeds  []*feed

	// unlimited ends on a signal or by abort, and limited also by max_run_seconds.
	unlimited, limited context.Context
	abort              context.CancelCauseFunc
	// failed ends when a stream fails.
	failed context.Context
	fail   func()
}

// Sync writes the selected streams. Every STATE is safe to resume from. A
// stream that fails does not stop the others, and keeps its last safe bookmark.
func (t *Tap) Sync(ctx context.Context, job Job) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &run{Tap: t, Job: job, unlimited: ctx, limited: ctx, abort: abort}
	if limit := t.settings.runLimit(); limit > 0 {
		var stop context.CancelFunc
		r.limited, stop = context.WithTimeoutCause(ctx, limit, errTimeUp)
		defer stop()
	}
	var fail context.CancelFunc
	r.failed, fail = context.WithCancel(context.Background())
	defer fail()
	r.fail = sync.OnceFunc(func() {
		if fail(); t.settings.Follow {
			t.log.Warn("ending the run once the other streams have caught up, since one has failed")
		}
	})
	p, err := r.prepare(r.limited)
	if err != nil {
		return r.outcome(err)
	}

	r.writer = singer.NewWriter(job.Out, job.State, job.Pace.State)
	if err = r.announce(ctx); err == nil {
		r.readStreams(p)
	}
	return r.outcome(errors.Join(err, r.writer.Close()))
}

func (s *Settings) runLimit() time.Duration {
	return time.Duration(s.MaxRunSeconds * float64(time.Second))
}

// readStreams brings the change streams up to date first, since their bookmarks
// can expire, and keeps them so while it scans the other streams. Those begin
// by the middle of a limited run, however far behind the change streams are.
func (r *run) readStreams(p *plan) {
	var groups, caughtUp sync.WaitGroup
	scansDone, scansDue := make(chan struct{}), make(chan struct{})
	for _, group := range r.groupChangeStreams(r.unlimited, p) {
		caughtUp.Add(1)
		groups.Go(func() { group.sync(caughtUp.Done, scansDone) })
	}
	go func() { caughtUp.Wait(); close(scansDue) }()
	select {
	case <-scansDue:
	case <-time.After(cmp.Or(r.settings.runLimit()/2, math.MaxInt64)):
	}

	r.scanInTurn()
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
		r.feeds = append(r.feeds, r.newFeed(r.unlimited, s))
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
func (r *run) outcome(err error) error {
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

	cause := cmp.Or(context.Cause(r.unlimited), context.Cause(r.limited))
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
