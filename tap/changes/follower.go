// Package changes is the LOG_BASED method. A Follower reads one change stream
// for several streams, and alternates it with the scans of their snapshots.
package changes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// Deployment is what a follower needs of a source.Client.
type Deployment interface {
	Now(ctx context.Context) (source.Moment, error)
	Present(now source.Moment) source.LogPosition
	Changes(ctx context.Context, w *source.Watch, from source.LogPosition, until bson.Timestamp, each func(source.Changes) error) error
	Probe(ctx context.Context, w source.Watch, from source.LogPosition) error
	OplogStart(ctx context.Context, w source.Watch, now time.Time) time.Time
	SeemsLost(ctx context.Context, w source.Watch, from source.LogPosition) bool
	Collections(ctx context.Context, database string) ([]source.Collection, error)
	Refresh(ctx context.Context, collection source.Collection) (source.Collection, error)
}

// Reader is what a follower needs of a source.Reader.
type Reader interface {
	snapshot.Reader
	Lookup(ctx context.Context, ids []bson.RawValue) ([]bson.Raw, error)
	Matching(ctx context.Context, documents []bson.Raw) ([]bool, error)
	Reshape(ctx context.Context, event *source.Event, stages source.Pipeline) (bson.Raw, error)
}

// Run is what the followers of one sync share.
type Run struct {
	Deployment Deployment
	NewReader  func(collection source.Collection, filter bson.D, after bson.Timestamp) Reader
	Server     source.Server
	Settings   *config.Settings
	Target     *output.Target
	Log        *slog.Logger
	Start      source.Moment

	// Slice is how long a snapshot scans before it catches up.
	Slice time.Duration
	// KeepAlive is how often a follower that is done catches up again while the
	// rest of the run goes on, so that its bookmarks do not expire.
	KeepAlive time.Duration
	// Failed ends when any stream fails, and OthersDone when the scanned ones are done.
	Failed     context.Context
	OthersDone <-chan struct{}

	findOplogStart sync.Once
	oplogStart     time.Time
}

// NewRun returns one on a real server. Its pace and its signals are left to set.
func NewRun(client *source.Client, settings *config.Settings, target *output.Target, log *slog.Logger, start source.Moment) *Run {
	return &Run{
		Deployment: client, Server: client.Server, Settings: settings, Target: target, Log: log, Start: start,
		NewReader: func(collection source.Collection, filter bson.D, after bson.Timestamp) Reader {
			return client.Reader(collection, filter, after).ForChangeStream()
		},
	}
}

// Follower is the streams that one change stream serves.
type Follower struct {
	run          *Run
	watch        source.Watch
	members      []*member // those that have not failed
	byCollection map[namespace][]*member
	now          source.Moment
	progressed   func()
}

type namespace struct{ database, collection string }

func namespaceOf(c source.Collection) namespace { return namespace{c.Database, c.Name} }

var (
	errSnapshotDue  = errors.New("a snapshot is due")
	errStreamFailed = errors.New("a stream has failed")
)

// Sync brings the target level with the source and calls caughtUp. It then keeps
// it so: for ever with follow, else until the other streams are done. It calls
// progressed once the bookmarks have moved, and with them any snapshot.
func (f *Follower) Sync(ctx context.Context, progressed, caughtUp func()) {
	f.now, f.progressed = f.run.Start, progressed
	expiryWarning := f.checkMargin(ctx)
	err := f.converge(ctx)
	if warning := <-expiryWarning; err == nil && warning != "" && len(f.members) > 0 {
		f.run.Log.Warn(warning)
	}
	caughtUp()
	progressed()
	if err == nil {
		err = f.keepUp(ctx)
	}
	for _, m := range f.members {
		m.out.Finish(ctx, err)
	}
}

// CatchUpAlone applies the events up to the run's start, and scans nothing.
func (f *Follower) CatchUpAlone(ctx context.Context) error {
	f.now, f.progressed = f.run.Start, func() {}
	return f.catchUp(ctx, f.now.Cluster)
}

func (f *Follower) keepUp(ctx context.Context) (err error) {
	for err == nil && len(f.members) > 0 {
		if f.run.Settings.Follow && f.run.Failed.Err() == nil {
			err = f.follow(ctx)
		} else {
			select {
			case <-time.After(cmp.Or(f.run.KeepAlive, time.Minute)):
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-f.run.OthersDone:
				return nil
			}
		}
		if err == nil {
			f.now, err = f.run.Deployment.Now(ctx)
		}
		if err == nil {
			err = f.converge(ctx)
		}
	}
	return err
}

// follow applies events until a snapshot is due, or any stream of the run has
// failed. The run must then end, or no supervisor would notice.
func (f *Follower) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(f.run.Failed, func() { cancel(errStreamFailed) })()
	if err := f.catchUp(ctx, bson.Timestamp{}); !errors.Is(err, errStreamFailed) {
		return err
	}
	return nil
}

// converge alternates between catching up and scanning, so that a snapshot may
// outlast the oplog. It returns when the change stream has passed the end of
// every snapshot.
//
// A scanned row never follows a newer event: each slice is written before the
// next catch-up, and reads at a time after the last one.
func (f *Follower) converge(ctx context.Context) (err error) {
	for len(f.members) > 0 {
		if err := f.catchUp(ctx, f.now.Cluster); err != nil {
			return err
		}
		// Any drop or rename during the scans has now been seen.
		f.completeSnapshots(ctx)
		if !f.any(func(b state.Bookmark) bool { return b.Snapshot != state.Complete || len(b.Rescans) > 0 }) {
			break
		}

		if f.now, err = f.run.Deployment.Now(ctx); err != nil {
			return err
		}
		if err := f.beginSnapshots(ctx); err != nil {
			return err
		}
		f.beginRescans(ctx)
		if !f.any(func(b state.Bookmark) bool { return b.Snapshot.IsRunning() || b.Rescanning }) {
			break // the rest are missing
		}
		f.scanSlice(ctx)
		f.progressed()
		if f.now, err = f.run.Deployment.Now(ctx); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// catchUp applies events until the stream has passed until or, if that is zero,
// until a snapshot is due. An expired bookmark is dealt with alone.
func (f *Follower) catchUp(ctx context.Context, until bson.Timestamp) error {
	for len(f.members) > 0 {
		f.watch.LookAhead = f.newLookAhead().fill
		err := f.run.Deployment.Changes(ctx, &f.watch, f.earliest(), until, func(changes source.Changes) error {
			return f.apply(ctx, changes, until.IsZero())
		})
		switch {
		case err == nil:
			for _, m := range f.members {
				m.out.Task.FreshAsOf(f.now.Wall)
			}
			return nil
		case errors.Is(err, errSnapshotDue):
			return nil
		case !errors.Is(err, source.ErrHistoryLost):
			return err
		}
		lost := f.earliest().Start()
		if err := f.loseHistory(ctx, source.ErrHistoryLost, func(p source.LogPosition) bool { return p.Start() == lost }); err != nil || until.IsZero() {
			return err
		}
	}
	return nil
}

func (f *Follower) earliest() source.LogPosition {
	earliest := f.members[0].position()
	for _, m := range f.members[1:] {
		if position := m.position(); position.Earlier(earliest) {
			earliest = position
		}
	}
	return earliest
}

// each does some work for these members, several at a time. One that fails
// leaves the follower, and one whose snapshot is spoilt gets a new one.
func (f *Follower) each(ctx context.Context, members []*member, work func(*member) error) {
	var group errgroup.Group
	group.SetLimit(f.run.Settings.Parallelism)
	for _, m := range members {
		if m.failed() {
			continue
		}
		group.Go(func() error {
			err := work(m)
			if snapshot.Spoils(err) {
				err = m.out.Restart(ctx, false, err)
			}
			if err != nil {
				m.out.Finish(ctx, err)
			}
			return nil
		})
	}
	_ = group.Wait() // a stream keeps its own error
	f.members = slices.DeleteFunc(f.members, (*member).failed)
}

// any reports whether some member's bookmark passes a test.
func (f *Follower) any(test func(state.Bookmark) bool) bool {
	return slices.ContainsFunc(f.members, func(m *member) bool { return test(m.out.Bookmark()) })
}
