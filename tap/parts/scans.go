package parts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tap-mongodb/tap/changes"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/incremental"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// isShared leaves a view to the ordinary run, since its read can be neither cut nor resumed.
func isShared(s *output.Stream) bool {
	return s.Plan.Collection.Exists() && !s.Plan.Collection.Computed()
}

// Begin fixes what all parts must agree on: a due scan's version, its start and its ranges.
func Begin(ctx context.Context, client *source.Client, s *output.Stream, now source.Moment) error {
	if !isShared(s) {
		return nil
	}
	reader := client.Reader(s.Plan.Collection, s.Plan.Rule.Filter, now.Cluster)
	if s.Plan.Method == config.LogBased {
		if err := checkHistory(ctx, client, s, now); err != nil {
			return err
		}
	}
	var err error
	switch b := s.Bookmark(); {
	case len(b.Ranges) > 0:
	case b.AwaitsRescan():
		err = s.Commit(ctx, state.RescanBegun{})
	case s.Plan.Method == config.Incremental:
		err = incremental.Plan(ctx, s, reader, now.Wall)
	case b.Snapshot.IsDue() && s.Plan.Method == config.LogBased:
		err = s.Commit(ctx, state.SnapshotBegun{Collection: s.Plan.Collection, At: time.Now(), ClusterTime: now.Cluster.T})
	case b.Snapshot.IsDue():
		err = errors.Join(snapshot.NoteStart(ctx, s, client, now), s.Commit(ctx, state.SnapshotBegun{Collection: s.Plan.Collection, At: time.Now()}))
	}
	if err != nil || len(s.Bookmark().Ranges) == 0 {
		return err
	}
	return decideQuotes(ctx, s, reader)
}

// decideQuotes settles them for the classes of id that stand beside strings. Parts decide on the other classes as they must.
func decideQuotes(ctx context.Context, s *output.Stream, reader *source.Reader) error {
	highest, err := reader.HighestIDs(ctx)
	hasStrings := slices.ContainsFunc(highest, func(id raw.Key) bool { return id.Class() == raw.String })
	for _, id := range highest {
		if err == nil && hasStrings && id.Class() != raw.String {
			err = s.Commit(ctx, state.QuotingDecided{Class: id.Class(), Quoted: true})
		}
	}
	return err
}

// checkHistory keeps the parts from loading what no catch-up could follow.
func checkHistory(ctx context.Context, client *source.Client, s *output.Stream, now source.Moment) error {
	b, present := s.Bookmark(), client.Present(now)
	if err := changes.CanWatch(client.Server, s.Plan); err != nil || b.LogPosition() == present {
		return err
	}
	if b.Snapshot == state.Complete && len(b.Rescans) == 0 && s.Plan.Settings.OnHistoryLost != "resnapshot" {
		return nil // it has no scan to share
	}
	if err := changes.CanResume(ctx, client, s.Plan, b.LogPosition(), now); err != nil {
		return changes.StartAgain(ctx, s, err, present)
	}
	return nil
}

// UnreadOf returns nil if the stream has nothing for the parts to read.
func UnreadOf(client *source.Client, s *output.Stream, now source.Moment) *Unread {
	b := s.Bookmark()
	if !isShared(s) || len(b.Ranges) == 0 {
		return nil
	}
	filter := raw.And(s.Plan.Rule.Filter, b.RescanFilter())
	if s.Plan.Method == config.Incremental && !b.Rescanning {
		filter = raw.And(filter, incremental.NewScanner(s, s.Plan.Collection, nil).Search)
	}
	isWhole := b.Snapshot.IsRunning() && len(b.Ranges) == 1 && b.Ranges[0].After.IsZero() && s.Plan.SinceStartDate() == nil
	return &Unread{Reader: client.Reader(s.Plan.Collection, filter, now.Cluster), Ranges: slices.Clone(b.Ranges), Partial: !isWhole || len(filter) > 0}
}

// Read scans a part's share of a stream. Its pipeline has no events, so it may always use batch files.
func Read(ctx context.Context, s *output.Stream, reader *source.Reader, checkpointed func()) error {
	scanner := &snapshot.Scanner{Out: s, MayUseFiles: true, Checkpointed: checkpointed}
	if s.Plan.Method == config.Incremental && !s.Bookmark().Rescanning {
		scanner = incremental.NewScanner(s, s.Plan.Collection, checkpointed)
	}
	err := scanner.Scan(ctx, reader, snapshot.Never)
	if snapshot.Spoils(err) {
		s.Log.Warn(fmt.Sprintf("leaving it to the run after the merge: %v", err))
		return nil
	}
	return err
}
