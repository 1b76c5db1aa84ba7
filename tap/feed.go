package tap

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

// maxRestarts bounds the snapshots of one stream in one run, so that a
// collection that is replaced faster than it can be read ends in an error.
const maxRestarts = 20

// feed is a stream while it is being synced.
type feed struct {
	*stream
	run  *run
	task *progress.Task
	ids  *record.IDs
	// holds says whether the collection has ids of a class.
	holds func(raw.Class) (bool, error)
	// progressed is told of each checkpoint that a scan can resume from.
	progressed func()

	replaced      record.Replacements // only commit functions touch it
	emitted       bool                // some rows, in this run
	holdsOldRows  bool                // the target may still hold rows of a version that is to be swept
	split         bool                // the present ranges have been split
	fewMatches    bool                // of the filter, as found before the split
	documentBytes int                 // the mean, where they were split
	restarts      int
	losses        int          // of its place in the oplog
	lookupBytes   atomic.Int64 // the mean size of the documents last looked up
	warned        bool         // that the collection is missing

	done bool
	err  error
}

func (r *run) newFeed(ctx context.Context, s *stream) *feed {
	f := &feed{stream: s, run: r, task: r.Meter.Task(s.id), progressed: func() {}}
	f.holds = func(class raw.Class) (bool, error) {
		return f.readerByName(r.start.Cluster).Unfiltered().Holds(ctx, class)
	}
	f.resetIDs()
	return f
}

func (f *feed) resetIDs() {
	f.ids = record.NewIDs(f.bookmark.QuotedIDs, f.bookmark.PlainIDs, func(class raw.Class) (bool, error) { return f.holds(class) })
}

func (f *feed) reader(after bson.Timestamp) source.Reader {
	return f.run.client.Reader(f.collection, f.rule.filter, after)
}

// readerByName reads whichever collection has the name now. If that is another, a later event says so.
func (f *feed) readerByName(after bson.Timestamp) source.Reader {
	return f.run.client.Reader(source.Collection{Database: f.collection.Database, Name: f.collection.Name}, f.rule.filter, after)
}

// commit changes the bookmark, after all that has been written so far.
func (f *feed) commit(ctx context.Context, change func(*Bookmark)) error {
	return f.run.writer.Write(ctx, nil, func() { change(f.bookmark) })
}

// restart makes a new snapshot due.
func (f *feed) restart(ctx context.Context, phase Phase, reason error) error {
	if f.bookmark.Snapshot.isRunning() && !f.settings.Follow {
		if f.restarts++; f.restarts > maxRestarts {
			return fmt.Errorf("its snapshot had to start again %d times, last because %w", maxRestarts, reason)
		}
	}
	if !f.bookmark.Snapshot.isDue() {
		f.log.Info("taking a new snapshot: " + reason.Error())
	}
	err := f.commit(ctx, func(b *Bookmark) {
		b.QuotedIDs, b.PlainIDs = f.ids.Decisions()
		b.restart(phase)
		if f.method == LogBased {
			b.renewVersion()
		}
		f.holdsOldRows = f.emitted
	})
	f.resetIDs()
	f.split = false
	return err
}

// spoilsSnapshot reports whether an error calls for a new snapshot, not for failure.
func spoilsSnapshot(err error) bool {
	return errors.Is(err, source.ErrCollectionChanged) || errors.Is(err, record.ErrIDClash)
}

// completeSnapshot has the target sweep older rows, and only then marks the snapshot complete.
func (f *feed) completeSnapshot(ctx context.Context, reader source.Reader) error {
	if f.collection.Exists() {
		if err := reader.Verify(ctx); err != nil {
			return err
		}
	}
	lines := f.sweepMessages()
	return f.run.writer.Write(ctx, lines, func() {
		// Some targets sweep first, and load the records that they hold afterwards.
		f.bookmark.Snapshot, f.bookmark.SweepAgain = complete, f.holdsOldRows && lines != nil
		f.bookmark.ReadAt = time.Now().UnixMilli()
	})
}

func (s *stream) sweepMessages() (lines []byte) {
	for _, output := range s.outputs {
		// A stream map may have changed the key.
		if s.sweeps && s.bookmark.Version != 0 && (s.method != LogBased || !keepsEvents(output.Keys)) {
			lines = append(lines, singer.ActivateVersionMessage(output.Name, s.bookmark.Version)...)
		}
	}
	return lines
}

// scansToFiles is false for a later LOG_BASED snapshot: a target loads a file
// ahead of the records that it still holds, which would then overwrite it.
func (f *feed) scansToFiles() bool {
	return f.run.files != nil && (f.method != LogBased || f.bookmark.Snapshot == firstRunning)
}

func (f *feed) warnMissing() {
	if !f.warned {
		f.log.Warn(fmt.Sprintf("the collection %s is missing, or the user may not see it", f.collection))
	}
	f.warned = true
}

// finish ends the feed, unless err only says that the run was stopped.
func (f *feed) finish(ctx context.Context, err error) {
	if errors.Is(err, singer.ErrOutput) {
		f.run.abort(err)
	}
	if err != nil && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return
	}
	f.done, f.err = err == nil, err
	if err != nil && len(f.run.feeds) > 1 {
		f.log.Error(err.Error())
	}
	if err != nil {
		f.run.fail()
	}
	f.task.Finish(err == nil)
}

func (f *feed) report() {
	for _, sentence := range f.replaced.Report() {
		f.log.Warn(sentence)
	}
}

// remainder says what an unfinished feed has left to do.
func (f *feed) remainder() string {
	if position := f.bookmark.logPosition(); f.method == LogBased && f.bookmark.Snapshot == complete {
		return " (changes after " + position.Wall().Format(time.RFC3339) + ")"
	}
	return " (the rest of its scan)"
}
