package tap

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/source"
)

var errSnapshotDue = errors.New("a snapshot is due")

// group is the LOG_BASED feeds that one change stream serves.
type group struct {
	run          *run
	watch        source.Watch
	feeds        []*feed // those that have not failed
	byCollection map[string][]*feed
	now          source.Moment
	// progressed is told once the bookmarks have moved, and with them any snapshot.
	progressed func()
}

// sync brings the target level with the source and calls caughtUp. It then keeps
// it so: for ever with follow, else until the other streams are done.
func (g *group) sync(caughtUp func(), othersDone <-chan struct{}) {
	ctx, progressed := g.run.untilProgress()
	g.now, g.progressed = g.run.start, progressed
	closeCall := g.findCloseCall(ctx)
	err := g.converge(ctx)
	if warning := <-closeCall; err == nil && warning != "" && len(g.feeds) > 0 {
		g.run.log.Warn(warning)
	}
	caughtUp()
	g.progressed()
	if err == nil {
		err = g.keepUp(ctx, othersDone)
	}
	for _, f := range g.feeds {
		f.finish(ctx, err)
	}
}

func (g *group) keepUp(ctx context.Context, othersDone <-chan struct{}) (err error) {
	for err == nil && len(g.feeds) > 0 {
		if g.run.settings.Follow && g.run.failed.Err() == nil {
			err = g.follow(ctx)
		} else {
			select {
			case <-time.After(cmp.Or(g.run.Pace.KeepAlive, time.Minute)):
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-othersDone:
				return nil
			}
		}
		if err == nil {
			g.now, err = g.run.client.Now(ctx)
		}
		if err == nil {
			err = g.converge(ctx)
		}
	}
	return err
}

// follow applies events until a snapshot is due, or any stream of the run has
// failed. The run must then end, or no supervisor would notice.
func (g *group) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.run.failed, func() { cancel(errStreamFailed) })()
	if err := g.catchUp(ctx, bson.Timestamp{}); !errors.Is(err, errStreamFailed) {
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
func (g *group) converge(ctx context.Context) (err error) {
	for len(g.feeds) > 0 {
		if err := g.catchUp(ctx, g.now.Cluster); err != nil {
			return err
		}
		// Any drop or rename during these scans has now been seen.
		g.each(ctx, func(f *feed) error {
			if b := f.bookmark; b.Snapshot.isRunning() && len(b.Ranges) == 0 {
				return f.completeSnapshot(ctx, f.reader(g.now.Cluster))
			}
			return nil
		})
		if g.all(func(f *feed) bool { return f.bookmark.Snapshot == complete }) {
			break
		}

		if g.now, err = g.run.client.Now(ctx); err != nil {
			return err
		}
		if err := g.beginSnapshots(ctx); err != nil {
			return err
		}
		if g.all(func(f *feed) bool { return !f.bookmark.Snapshot.isRunning() }) {
			break // the rest are missing
		}
		g.scanSlice(ctx)
		g.progressed()
		if g.now, err = g.run.client.Now(ctx); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// beginSnapshots starts those that are due. A collection that is merely missing
// is not swept: it counts as empty only if it is known to have been dropped or renamed.
func (g *group) beginSnapshots(ctx context.Context) error {
	if g.all(func(f *feed) bool { return !f.bookmark.Snapshot.isDue() }) {
		return nil
	}
	var collections []source.Collection
	var err error
	if g.watch.Collection == "" {
		collections, err = g.run.client.Collections(ctx, g.watch.Database)
	} else {
		collections = make([]source.Collection, 1)
		collections[0], err = g.run.client.Refresh(ctx, g.feeds[0].collection)
	}
	if err != nil {
		return err
	}
	present := byName(slices.DeleteFunc(collections, source.Collection.Computed))
	return g.run.writer.Write(ctx, nil, func() {
		for _, f := range g.feeds {
			if !f.bookmark.Snapshot.isDue() {
				continue
			}
			found := present[f.collection.String()]
			found.Database, found.Name = f.collection.Database, f.collection.Name
			f.collection = found
			if found.Exists() || f.bookmark.Snapshot == dueAfterDrop || f.dropped {
				f.bookmark.begin(found)
				f.bookmark.SnapshotTime = g.now.Cluster.T
			} else {
				f.warnMissing()
			}
		}
	})
}

// scanSlice scans for about Pace.Slice, and at least one chunk.
func (g *group) scanSlice(ctx context.Context) {
	deadline := time.Now().Add(g.run.Pace.Slice)
	var begun atomic.Bool
	g.each(ctx, func(f *feed) error {
		if len(f.bookmark.Ranges) == 0 || (begun.Swap(true) && time.Now().After(deadline)) {
			return nil
		}
		var asked atomic.Bool
		return f.scan(ctx, f.reader(g.now.Cluster).ForChangeStream(), func() bool { return asked.Swap(true) && time.Now().After(deadline) })
	})
}

// catchUp applies events until the stream has passed until or, if that is zero,
// until a snapshot is due. An expired bookmark is dealt with alone.
func (g *group) catchUp(ctx context.Context, until bson.Timestamp) error {
	for len(g.feeds) > 0 {
		g.watch.LookAhead = g.newLookAhead().fill
		err := g.run.client.Changes(ctx, &g.watch, g.earliest(), until, func(changes source.Changes) error {
			return g.apply(ctx, changes, until.IsZero())
		})
		switch {
		case err == nil:
			for _, f := range g.feeds {
				f.task.FreshAsOf(g.now.Wall)
			}
			return nil
		case errors.Is(err, errSnapshotDue):
			return nil
		case !errors.Is(err, source.ErrHistoryLost):
			return err
		}
		lost := g.earliest().Start()
		if err := g.loseHistory(ctx, source.ErrHistoryLost, func(p source.LogPosition) bool { return p.Start() == lost }); err != nil || until.IsZero() {
			return err
		}
	}
	return nil
}

func (g *group) earliest() source.LogPosition {
	earliest := g.feeds[0].bookmark.logPosition()
	for _, f := range g.feeds[1:] {
		if position := f.bookmark.logPosition(); position.Earlier(earliest) {
			earliest = position
		}
	}
	return earliest
}

// each does some work for every feed. One that fails leaves the group, and one
// whose snapshot is spoilt gets a new one.
func (g *group) each(ctx context.Context, work func(*feed) error) { g.eachOf(ctx, g.feeds, work) }

func (g *group) eachOf(ctx context.Context, feeds []*feed, work func(*feed) error) {
	g.run.eachFeed(feeds, func(f *feed) {
		err := work(f)
		if spoilsSnapshot(err) {
			err = f.restart(ctx, due, err)
		}
		if err != nil {
			f.finish(ctx, err)
		}
	})
	g.feeds = slices.DeleteFunc(g.feeds, func(f *feed) bool { return f.err != nil })
}

func (g *group) all(test func(*feed) bool) bool {
	return !slices.ContainsFunc(g.feeds, func(f *feed) bool { return !test(f) })
}
