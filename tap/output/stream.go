// Package output turns rows into RECORD lines or batch files, and hands them to
// the one writer with the progress that they complete.
package output

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"tap-mongodb/singer"
	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/state"
)

// MaxRestarts bounds the snapshots of one stream in one run, so that a
// collection that is replaced faster than it can be read ends in an error.
const MaxRestarts = 20

// Target is where all the streams of a run write.
type Target struct {
	Writer *singer.Writer
	Files  *batch.Store // nil without batch_config
	// ChunkBytes of records are written, and checkpointed, at once.
	ChunkBytes int
	// OnFailure is told of each stream that fails.
	OnFailure func(*Stream, error)
	// Divert, if set, gets the records in place of the writer.
	Divert Divert

	makeRoom  sync.Once
	largeRoom *semaphore.Weighted
}

func (t *Target) room() *semaphore.Weighted {
	t.makeRoom.Do(func() { t.largeRoom = semaphore.NewWeighted(largeRoom) })
	return t.largeRoom
}

// Divert returns a function for one goroutine's records.
type Divert func() RecordFunc

// RecordFunc takes the record that a row gives in one of its stream's outputs.
type RecordFunc func(row *record.Row, output int, text []byte) error

// Stream is one stream's way to the target, and the keeper of its bookmark.
type Stream struct {
	Plan *plan.Stream
	Log  *slog.Logger
	Task *progress.Task

	target  *Target
	inPart  bool
	quoting atomic.Pointer[quoting] // as in the bookmark, but read for each row

	mutex      sync.Mutex
	bookmark   state.Bookmark
	replaced   record.Replacements
	emitted    bool
	overflowed int // values

	// Only the goroutine that directs the stream's sync touches these.
	holdsOldRows bool // the target may still hold rows of a version that is to be swept
	restarts     int
	warned       bool
	done         bool
	err          error
}

// NewStream goes on from a bookmark.
func (t *Target) NewStream(stream *plan.Stream, bookmark state.Bookmark, log *slog.Logger, task *progress.Task) *Stream {
	s := &Stream{Plan: stream, Log: log, Task: task, target: t, inPart: bookmark.InPart, bookmark: bookmark}
	s.quoting.Store(&quoting{bookmark.QuotedIDs, bookmark.PlainIDs})
	return s
}

// Bookmark returns the bookmark as of all that has been written.
func (s *Stream) Bookmark() state.Bookmark {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.bookmark
}

// HasEmitted reports whether this run has written any row.
func (s *Stream) HasEmitted() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.emitted
}

// apply runs in the writer, after the lines that the progress covers are out.
func (s *Stream) apply(progress ...state.Progress) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.bookmark = state.Apply(s.bookmark, progress...)
	if now := (quoting{s.bookmark.QuotedIDs, s.bookmark.PlainIDs}); now != *s.quoting.Load() {
		s.quoting.Store(new(now))
	}
}

func (s *Stream) write(ctx context.Context, lines []byte, progress ...state.Progress) error {
	return s.target.Writer.Write(ctx, lines, func() { s.apply(progress...) })
}

// Commit records progress, after all that has been written so far.
func (s *Stream) Commit(ctx context.Context, progress ...state.Progress) error {
	return s.write(ctx, nil, progress...)
}

// CommitAll records the same progress for many streams at once.
func (t *Target) CommitAll(ctx context.Context, streams []*Stream, progress ...state.Progress) error {
	return t.Writer.Write(ctx, nil, func() {
		for _, s := range streams {
			s.apply(progress...)
		}
	})
}

// Declare writes the SCHEMA messages.
func (s *Stream) Declare(ctx context.Context) error {
	s.reportColumns()
	return s.write(ctx, SchemaMessages(s.Plan, s.Plan.Settings.Batch != nil))
}

// RepeatSweep writes the last run's sweep once more, if the bookmark asks for that.
func (s *Stream) RepeatSweep(ctx context.Context) error {
	if !s.Bookmark().SweepAgain {
		return nil
	}
	return s.write(ctx, s.sweepMessages(), state.SweepRepeated{})
}

// Restart makes a new snapshot due.
func (s *Stream) Restart(ctx context.Context, dropped bool, reason error) error {
	phase := s.Bookmark().Snapshot
	if phase.IsRunning() && !s.Plan.Settings.Follow {
		if s.restarts++; s.restarts > MaxRestarts {
			return fmt.Errorf("its snapshot had to start again %d times, last because %w", MaxRestarts, reason)
		}
	}
	if !phase.IsDue() {
		s.Log.Info("taking a new snapshot: " + reason.Error())
	}
	s.holdsOldRows = s.HasEmitted()
	return s.Commit(ctx, state.SnapshotDue{Dropped: dropped, At: time.Now()})
}

// Sweep has the target sweep older rows, and only then marks the snapshot complete.
// Some targets sweep first, and load the records that they hold afterwards.
func (s *Stream) Sweep(ctx context.Context) error {
	lines := s.sweepMessages()
	return s.write(ctx, lines, state.SnapshotCompleted{SweepAgain: s.holdsOldRows && lines != nil}, state.TurnTaken{At: time.Now()})
}

func (s *Stream) sweepMessages() (lines []byte) {
	b := s.Bookmark()
	sweeps := b.Version != 0 && (s.Plan.Sweeps || (s.Plan.MaySweep && b.SweepOnce))
	for _, output := range s.Plan.Outputs {
		if sweeps && !s.Plan.KeepsEvents(output.Keys) {
			lines = append(lines, singer.ActivateVersionMessage(output.Name, b.Version)...)
		}
	}
	return lines
}

// WarnMissing says, once, that the collection is not there.
func (s *Stream) WarnMissing() {
	if !s.warned {
		s.Log.Warn(fmt.Sprintf("the collection %s is missing, or the user may not see it", s.Plan.Collection))
	}
	s.warned = true
}

// Finish ends the stream, unless err only says that the run was stopped.
func (s *Stream) Finish(ctx context.Context, err error) {
	if err != nil && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return
	}
	if renamed, ok := errors.AsType[*plan.RenameError](err); ok {
		// The next run might not see the rename.
		err = errors.Join(err, s.Commit(context.WithoutCancel(ctx), state.RenameRefused{From: renamed.From}))
	}
	if s.done, s.err = err == nil, err; err != nil {
		s.target.OnFailure(s, err)
	}
	s.Task.Finish(err == nil)
}

// Outcome reports whether the stream has finished, or why it has failed.
func (s *Stream) Outcome() (done bool, err error) { return s.done, s.err }

// ReportValues logs those that could not be written as they were, or where they belong.
func (s *Stream) ReportValues() {
	s.reportOverflow()
	for _, sentence := range s.replaced.Report() {
		s.Log.Warn(sentence)
	}
}
