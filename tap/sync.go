package tap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"tap-mongodb/singer/logging"

	"tap-mongodb/tap/changes"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/parts"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/state"

	"tap-mongodb/singer"
	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/source"
)

// ErrInterrupted is the cause to cancel a sync with, on a signal.
var ErrInterrupted = errors.New("interrupted before the end; the next run goes on from the last STATE")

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
	target  output.Target
	start   source.Moment
	streams []*output.Stream
	part    *parts.Part // nil in an ordinary run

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
	if limit := t.settings.RunLimit(); limit > 0 {
		var stop context.CancelFunc
		r.limited, stop = context.WithTimeoutCause(ctx, limit, snapshot.ErrTimeUp)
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
	if err == nil && t.settings.Batch != nil {
		if r.target.Files, err = batch.Open(r.limited, t.settings.Batch, Name, r.State, t.log); err != nil {
			err = fmt.Errorf("batch_config: %w", err)
		}
	}
	if err != nil {
		return r.outcome(err)
	}

	r.target.Writer = singer.NewWriter(job.Out, job.State, job.Pace.State)
	if err = r.announce(ctx); err == nil && r.part != nil {
		r.scanInTurn(r.streams, r.scanShare)
	} else if err == nil {
		if t.settings.Repair {
			err = r.repair(ctx, p)
		}
		if err != nil {
			r.fail()
		}
		r.readStreams(p)
	}
	return r.outcome(errors.Join(err, r.target.Writer.Close()))
}

// prepare does all that can fail before anything is written.
func (r *run) prepare(ctx context.Context) (p *plan.Plan, err error) {
	if r.part, err = parts.Of(r.State); err != nil {
		return nil, config.InputError{Err: err}
	}
	mode, resume := growing, r.resume
	if r.part != nil {
		mode, resume = onlyShares, r.resumePart
	}
	if p, err = r.plan(ctx, r.Catalog, r.State, mode); err != nil {
		return nil, err
	}
	bookmarks, err := resume(p, r.State)
	if err != nil {
		return nil, err
	}
	if r.start, err = r.client.Now(ctx); err != nil {
		return nil, fmt.Errorf("reading the cluster time: %w", err)
	}
	r.target.ChunkBytes, r.target.OnFailure = r.Pace.ChunkBytes, r.onFailure
	for i, s := range p.Streams {
		bookmark := bookmarks[i]
		if s.Method == config.LogBased && bookmark.LogPosition().IsZero() && !r.client.Server.Standalone() {
			bookmark = state.Apply(bookmark, state.LogReset{To: r.client.Present(r.start)})
		}
		out := r.target.NewStream(s, bookmark, r.log.With(logging.StreamKey, s.ID), r.Meter.Task(s.ID))
		r.streams = append(r.streams, out)
		r.State.Track(s.ID, func() any { return out.Bookmark() })
	}
	if r.settings.Follow && r.part == nil && !slices.ContainsFunc(r.streams, isLogBased) {
		r.log.Warn("follow has no effect, since no stream is LOG_BASED")
	}
	return p, nil
}

func isLogBased(s *output.Stream) bool { return s.Plan.Method == config.LogBased }

func (r *run) onFailure(s *output.Stream, err error) {
	if errors.Is(err, singer.ErrOutput) {
		r.abort(err)
		return
	}
	if len(r.streams) > 1 {
		s.Log.Error(err.Error())
	}
	r.fail()
}

// announce writes each SCHEMA, any sweep that is to be repeated, and a STATE with a whole bookmark for every stream.
func (r *run) announce(ctx context.Context) error {
	for _, s := range r.streams {
		if err := s.Declare(ctx); err != nil {
			return err
		}
		if r.part == nil {
			if err := s.RepeatSweep(ctx); err != nil {
				return err
			}
		}
	}
	return r.target.Writer.Checkpoint(ctx)
}

// readStreams brings the change streams up to date first, since their bookmarks
// can expire, and keeps them so while it scans the other streams. Those begin
// by the middle of a limited run, however far behind the change streams are.
func (r *run) readStreams(p *plan.Plan) {
	var following, caughtUp sync.WaitGroup
	scansDone, scansDue := make(chan struct{}), make(chan struct{})
	for _, follower := range r.followers(p, scansDone) {
		ctx, progressed := r.untilProgress()
		caughtUp.Add(1)
		following.Go(func() { follower.Sync(ctx, progressed, caughtUp.Done) })
	}
	go func() { caughtUp.Wait(); close(scansDue) }()
	select {
	case <-scansDue:
	case <-time.After(cmp.Or(r.settings.RunLimit()/2, math.MaxInt64)):
	}

	r.scanInTurn(r.scanSmall(slices.DeleteFunc(slices.Clone(r.streams), isLogBased)), r.scan)
	close(scansDone)
	following.Wait()
}

func (r *run) followers(p *plan.Plan, scansDone <-chan struct{}) []*changes.Follower {
	shared := changes.NewRun(r.client, r.settings, &r.target, r.log, r.start)
	shared.Slice, shared.KeepAlive, shared.Failed, shared.OthersDone = r.Pace.Slice, r.Pace.KeepAlive, r.failed, scansDone
	streams := slices.DeleteFunc(slices.Clone(r.streams), func(s *output.Stream) bool { return !isLogBased(s) })
	return shared.Followers(r.unlimited, streams, p.Collections)
}
