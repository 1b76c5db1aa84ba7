package tap

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/incremental"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/state"
)

// untilProgress returns a context that max_run_seconds ends only once
// progressed has been called. Work whose first step takes longer than the
// limit would otherwise start anew on every run, and never get anywhere.
func (r *run) untilProgress() (_ context.Context, progressed func()) {
	ctx, cancel := context.WithCancelCause(r.unlimited)
	return ctx, sync.OnceFunc(func() { context.AfterFunc(r.limited, func() { cancel(context.Cause(r.limited)) }) })
}

// scanSmall syncs the INCREMENTAL streams whose collections are small, and returns
// the other streams. Their cost is in round trips, so many are read at once.
func (r *run) scanSmall(streams []*output.Stream) []*output.Stream {
	lister := &incremental.Lister{Client: r.client, After: r.start.Cluster, Queries: r.settings.Parallelism}
	if r.client.IsDistant() {
		lister.Queries = r.settings.DistantQueries
	}
	const heldListings = 1000
	for some := range slices.Chunk(slices.DeleteFunc(inTurn(streams), func(s *output.Stream) bool { return !incremental.MayBeSmall(s) }), heldListings) {
		lister.ListTogether(r.limited, some)
		eachAtOnce(lister.Queries, some, func(_ int, s *output.Stream) {
			reader, err := lister.IfSmall(r.limited, s)
			if err != nil || reader == nil {
				return // it takes the ordinary way, which also deals with errors
			}
			switch err = incremental.Sync(r.limited, s, reader, r.start.Wall, nil); {
			case err == nil:
				s.Finish(r.limited, nil)
			case snapshot.Spoils(err):
				_ = s.Restart(r.limited, false, err) // the ordinary way meets any error again
			}
		})
	}
	return slices.DeleteFunc(streams, func(s *output.Stream) bool {
		done, _ := s.Outcome()
		return done
	})
}

func inTurn(streams []*output.Stream) []*output.Stream {
	return slices.SortedStableFunc(slices.Values(streams), func(a, b *output.Stream) int { return cmp.Compare(a.Bookmark().ReadAt, b.Bookmark().ReadAt) })
}

// scanInTurn scans streams, those that have
// waited longest first. The ones that start at once are sure to make progress,
// and so use up their turn. The others keep their place until they finish.
func (r *run) scanInTurn(streams []*output.Stream, scan func(context.Context, *output.Stream, func()) error) {
	eachAtOnce(r.settings.Parallelism, inTurn(streams), func(place int, s *output.Stream) {
		var err error
		ctx, progressed := r.limited, func() {}
		if place < r.settings.Parallelism {
			ctx, progressed = r.untilProgress()
			err = s.Commit(ctx, state.TurnTaken{At: time.Now()})
		}
		if err == nil {
			err = scan(ctx, s, progressed)
		}
		s.Finish(ctx, err)
	})
}

// eachAtOnce starts the items in order, so many at a time. Its goroutines last, since
// growing a new stack is much of the work for an idle stream.
func eachAtOnce[T any](workers int, items []T, work func(i int, item T)) {
	var group sync.WaitGroup
	var started atomic.Int64
	for range min(workers, len(items)) {
		group.Go(func() {
			for i := int(started.Add(1)) - 1; i < len(items); i = int(started.Add(1)) - 1 {
				work(i, items[i])
			}
		})
	}
	group.Wait()
}

// scan syncs one stream, and starts again if its snapshot is spoilt.
func (r *run) scan(ctx context.Context, s *output.Stream, checkpointed func()) (err error) {
	for at, collection := r.start, s.Plan.Collection; ; {
		if b := s.Bookmark(); !collection.Exists() && (!s.Plan.Dropped || b.Snapshot != state.DueAfterDrop) {
			if !b.Gone {
				s.WarnMissing()
			}
			return nil
		}
		if err := snapshot.NoteStart(ctx, s, r.client, at); err != nil {
			return err
		}
		reader := r.client.Reader(collection, s.Plan.Rule.Filter, at.Cluster)
		switch err = snapshot.Rescan(ctx, s, reader, checkpointed); {
		case err != nil:
		case s.Plan.Method == config.Incremental:
			err = incremental.Sync(ctx, s, reader, at.Wall, checkpointed)
		default:
			err = (&snapshot.Scanner{Out: s, MayUseFiles: true, Checkpointed: checkpointed}).ReadWhole(ctx, reader)
		}
		if err == nil {
			err = snapshot.Rescan(ctx, s, reader, checkpointed) // one that had to wait for the scan
		}
		if !snapshot.Spoils(err) {
			return err
		}
		if err = s.Restart(ctx, false, err); err == nil {
			at, err = r.client.Now(ctx)
		}
		if err == nil {
			collection, err = r.client.Refresh(ctx, collection)
		}
		if err == nil {
			err = s.Plan.CheckOrigin(collection)
		}
		if err != nil {
			return err
		}
	}
}
