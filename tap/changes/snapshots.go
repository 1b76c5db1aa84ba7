package changes

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// beginSnapshots starts those that are due. A collection that is merely missing
// is not swept: it counts as empty only if it is known to have been dropped or renamed.
func (f *Follower) beginSnapshots(ctx context.Context) error {
	due := slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool { return !m.phase().IsDue() })
	if len(due) == 0 {
		return nil
	}
	collections, err := f.collectionsOf(ctx, due)
	if err != nil {
		return err
	}
	present := source.ByName(slices.DeleteFunc(collections, source.Collection.Computed))
	f.each(ctx, due, func(m *member) error {
		found := present[m.collection.String()]
		found.Database, found.Name = m.collection.Database, m.collection.Name
		if !found.Exists() && m.phase() != state.DueAfterDrop && !m.out.Plan.Dropped {
			m.out.WarnMissing()
			return nil
		}
		if err := m.out.Plan.CheckOrigin(found); err != nil {
			return err
		}
		defer m.useCollection(found)
		return m.out.Commit(ctx, state.SnapshotBegun{Collection: found, At: time.Now(), ClusterTime: f.now.Cluster.T})
	})
	return context.Cause(ctx)
}

// collectionsOf returns those of the members as they are now, among others.
func (f *Follower) collectionsOf(ctx context.Context, members []*member) (collections []source.Collection, err error) {
	if f.watch.Collection != "" {
		found, err := f.run.Deployment.Refresh(ctx, members[0].collection)
		return []source.Collection{found}, err
	}
	listed := map[string]bool{}
	for _, m := range members {
		if database := m.collection.Database; !listed[database] {
			found, err := f.run.Deployment.Collections(ctx, database)
			if collections, listed[database] = append(collections, found...), true; err != nil {
				return nil, err
			}
		}
	}
	return collections, nil
}

// beginRescans starts those whose snapshot is complete. They are scanned like it, in slices between catch-ups.
func (f *Follower) beginRescans(ctx context.Context) {
	f.each(ctx, f.members, func(m *member) error {
		if !m.out.Bookmark().AwaitsRescan() {
			return nil
		}
		m.useCollection(m.collection)
		return m.out.Commit(ctx, state.RescanBegun{})
	})
}

// scanSlice scans for about a Slice, and at least one chunk.
func (f *Follower) scanSlice(ctx context.Context) {
	deadline := time.Now().Add(f.run.Slice)
	var begun atomic.Bool
	f.each(ctx, f.members, func(m *member) error {
		if len(m.out.Bookmark().Ranges) == 0 || (begun.Swap(true) && time.Now().After(deadline)) {
			return nil
		}
		var asked atomic.Bool
		return m.scanner.Scan(ctx, m.reader(f.now.Cluster), func() bool { return asked.Swap(true) && time.Now().After(deadline) })
	})
}

func (f *Follower) completeSnapshots(ctx context.Context) {
	f.each(ctx, f.members, func(m *member) error {
		if b := m.out.Bookmark(); b.Snapshot.IsRunning() && len(b.Ranges) == 0 {
			return snapshot.Complete(ctx, m.out, m.reader(f.now.Cluster))
		}
		return nil
	})
}
