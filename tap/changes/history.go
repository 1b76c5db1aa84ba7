package changes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tap-mongodb/tap/output"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// clockSlack is how far ahead of the server a bookmark may be.
const clockSlack = time.Minute

var errFromTheFuture = errors.New("the bookmark is ahead of the server's clock, so it is from another cluster or from before a restore")

// CheckClock returns an error for a position that the server has not reached.
func CheckClock(position source.LogPosition, now source.Moment) error {
	if position.Wall().After(now.Wall.Add(clockSlack)) && position.Time.T > now.Cluster.T+1 {
		return errFromTheFuture
	}
	return nil
}

// loseHistory fails the members whose position cannot be resumed, or starts them again from now.
func (f *Follower) loseHistory(ctx context.Context, reason error, isLost func(source.LogPosition) bool) error {
	now, err := f.run.Deployment.Now(ctx)
	if err != nil {
		return err
	}
	f.each(ctx, f.members, func(m *member) error {
		if !isLost(m.position()) {
			return nil
		}
		if m.losses++; m.losses > output.MaxRestarts {
			return withRemedy(reason)
		} else if m.losses > 1 {
			time.Sleep(time.Second / 4) // DocumentDB has no history from before its streams were enabled
		}
		return StartAgain(ctx, m.out, reason, f.run.Deployment.Present(now))
	})
	return context.Cause(ctx)
}

// StartAgain moves a stream whose position cannot be resumed to the present, or
// returns an error if that would lose changes and the settings allow no new snapshot.
func StartAgain(ctx context.Context, out *output.Stream, reason error, present source.LogPosition) error {
	b := out.Bookmark()
	if position := b.LogPosition(); !errors.Is(reason, source.ErrHistoryLost) && !errors.Is(reason, errFromTheFuture) {
		return reason
	} else if !position.Time.IsZero() {
		reason = fmt.Errorf("%w (%s)", reason, position.Wall().Format(time.RFC3339))
	}
	// A snapshot that has not begun has nothing to lose, if it is the first or will sweep.
	begun := b.Snapshot != state.FirstDue && (b.Snapshot != state.Due || !out.Plan.Sweeps)
	if begun && out.Plan.Settings.OnHistoryLost != "resnapshot" {
		return withRemedy(reason)
	}
	if begun || out.HasEmitted() {
		out.Log.Warn(reason.Error())
		if err := out.Restart(ctx, false, errors.New("some of its changes are lost")); err != nil {
			return err
		}
	}
	return out.Commit(ctx, state.LogReset{To: present})
}

func withRemedy(lost error) error {
	return fmt.Errorf("%w. Reload the stream with --full-refresh or on_history_lost: resnapshot; to avoid this, run more often or keep a longer oplog", lost)
}

// checkMargin reports how far behind each bookmark starts and, beside the run, how
// much further the oplog reaches. The channel gives a warning if that is less than a quarter, or "".
func (f *Follower) checkMargin(ctx context.Context) <-chan string {
	warning, now := make(chan string, 1), f.now.Wall
	if len(f.members) == 0 || f.earliest().Time.IsZero() {
		close(warning)
		return warning
	}
	server, watch, bookmark := f.run.Deployment, f.watch, f.earliest()
	age, starts := time.Unix(int64(f.now.Cluster.T), 0).Sub(bookmark.Wall()), map[*member]time.Time{}
	var database string
	for _, m := range f.members {
		if m.position() == bookmark {
			database = m.collection.Database
		}
		starts[m] = m.position().Wall()
		m.out.Task.Time("replication_lag_at_start", max(0, now.Sub(starts[m])))
	}
	go func() {
		defer close(warning)
		f.run.findOplogStart.Do(func() { f.run.oplogStart = server.OplogStart(ctx, watch, now) })
		for m, start := range starts {
			if !f.run.oplogStart.IsZero() {
				m.out.Task.Time("oplog_margin", max(0, start.Sub(f.run.oplogStart)))
			}
		}
		if age > 0 && server.SeemsLost(ctx, watch, source.Before(bookmark.Wall().Add(-age/4))) && !server.SeemsLost(ctx, watch, bookmark) {
			warning <- fmt.Sprintf("a bookmark in %s came close to expiring: it was %s old, and the oplog holds little more. "+
				"Run more often, or keep a longer oplog", database, age)
		}
	}()
	return warning
}
