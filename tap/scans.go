package tap

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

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
	var group errgroup.Group
	if group.SetLimit(r.settings.Parallelism); r.client.IsDistant() {
		group.SetLimit(r.settings.DistantQueries)
	}
	for _, s := range inTurn(streams) {
		if s.Plan.Method != config.Incremental {
			continue
		}
		group.Go(func() error {
			reader, err := incremental.IfSmall(r.limited, s, r.client.Reader(s.Plan.Collection, nil, r.start.Cluster))
			if err == nil && reader != nil {
				err = incremental.Sync(r.limited, s, reader, r.start.Wall, nil)
			}
			if err == nil && reader != nil { // any other takes the ordinary way, which also deals with errors
				s.Finish(r.limited, nil)
			}
			return nil
		})
	}
	_ = group.Wait()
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
	var group errgroup.Group
	group.SetLimit(r.settings.Parallelism)
	for place, s := range inTurn(streams) {
		group.Go(func() (err error) {
			ctx, progressed := r.limited, func() {}
			if place < r.settings.Parallelism {
				ctx, progressed = r.untilProgress()
				err = s.Commit(ctx, state.TurnTaken{At: time.Now()})
			}
			if err == nil {
				err = scan(ctx, s, progressed)
			}
			s.Finish(ctx, err)
			return nil
		})
	}
	_ = group.Wait() // a stream keeps its own error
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
