package verify

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"tap-mongodb/singer"
	"tap-mongodb/tap/changes"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/incremental"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// chunkBytes is of no importance here, since a dry run gathers no lines.
const chunkBytes = 1 << 20

var errSnapshotDue = errors.New("the collection has changed in a way that takes a new snapshot; verify after the next run")

// dryRun is a stream whose records go to a function and whose progress goes
// nowhere. So a comparison has a sync's own filters, masks, maps and keys.
type dryRun struct {
	*output.Stream
	target *output.Target
	client *source.Client
	now    source.Moment
}

func (v *Verifier) withDryRun(ctx context.Context, s Stream, from state.Bookmark, task *progress.Task, divert output.Divert, use func(dryRun) error) error {
	now, err := v.Client.Now(ctx)
	if err != nil {
		return err
	}
	target := &output.Target{Writer: singer.NewWriter(io.Discard, nil, time.Hour), ChunkBytes: chunkBytes, Divert: divert, OnFailure: func(*output.Stream, error) {}}
	err = errors.Join(use(dryRun{target.NewStream(s.Plan, from, slog.New(slog.DiscardHandler), task), target, v.Client, now}), target.Writer.Close())
	if snapshot.Spoils(err) {
		return errSnapshotDue
	}
	return err
}

func (r dryRun) reader() *source.Reader {
	return r.client.Reader(r.Plan.Collection, r.Plan.Rule.Filter, r.now.Cluster)
}

// scan gives every row that belongs in the stream's tables.
func (v *Verifier) scan(ctx context.Context, s Stream, task *progress.Task, divert output.Divert) error {
	if !s.Plan.Collection.Exists() {
		return nil
	}
	whole := s.Bookmark
	whole.Snapshot, whole.Ranges, whole.Rescanning = state.Complete, []raw.Range{}, false
	whole.Rescans = []state.Rescan{{Filter: state.Filter(s.Plan.SinceStartDate())}}
	return v.withDryRun(ctx, s, whole, task, divert, func(r dryRun) error {
		return errors.Join(snapshot.Rescan(ctx, r.Stream, r.reader(), nil), r.reader().Verify(ctx))
	})
}

// onTheirWay gives the rows that the next run would write. For a stream with no
// such run to go by, it gives those that have changed since a place in the log.
func (v *Verifier) onTheirWay(ctx context.Context, s Stream, since source.LogPosition, divert output.Divert) error {
	from := s.Bookmark
	isIncrement := s.Loaded && s.Plan.Method == config.Incremental
	if from.Snapshot != state.Complete {
		// FULL_TABLE's next snapshot is always due, and stands in for any backfill.
		from.Snapshot = state.Complete
		from = from.WithBackfill(s.Plan)
	}
	if !since.IsZero() {
		from = state.Apply(from, state.LogReset{To: since})
	}
	return v.withDryRun(ctx, s, from, progress.SilentTask(), divert, func(r dryRun) error {
		err := snapshot.Rescan(ctx, r.Stream, r.reader(), nil)
		if err == nil && isIncrement {
			// A rescan may have had to wait for an increment.
			return errors.Join(incremental.Sync(ctx, r.Stream, r.reader(), r.now.Wall, nil), snapshot.Rescan(ctx, r.Stream, r.reader(), nil))
		} else if err != nil || since.IsZero() {
			return err
		}
		run := changes.NewRun(r.client, s.Plan.Settings, r.target, r.Log, r.now)
		for _, follower := range run.Followers(ctx, []*output.Stream{r.Stream}, nil) {
			if err := follower.CatchUpAlone(ctx); err != nil {
				return err
			}
		}
		if _, err := r.Outcome(); err != nil || r.Bookmark().Snapshot == state.Complete {
			return err
		}
		return errSnapshotDue
	})
}
