package tap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tap-mongodb/tap/source"
)

// loseHistory fails the feeds whose position cannot be resumed, or starts them again from now.
func (g *group) loseHistory(ctx context.Context, reason error, isLost func(source.LogPosition) bool) error {
	now, err := g.run.client.Now(ctx)
	if err != nil {
		return err
	}
	g.each(ctx, func(f *feed) error {
		position := f.bookmark.logPosition()
		if !isLost(position) {
			return nil
		}
		reason := reason
		if !position.Time.IsZero() {
			reason = fmt.Errorf("%w (%s)", reason, position.Wall().Format(time.RFC3339))
		}
		// A first snapshot that has not begun has nothing to lose.
		if f.losses++; f.losses > maxRestarts || (f.settings.OnHistoryLost != "resnapshot" && f.bookmark.Snapshot != firstDue) {
			return fmt.Errorf("%w. Reload the stream with --full-refresh or on_history_lost: resnapshot; "+
				"to avoid this, run more often or keep a longer oplog", reason)
		}
		if f.losses > 1 {
			time.Sleep(time.Second / 4) // DocumentDB has no history from before its streams were enabled
		}
		if f.bookmark.Snapshot != firstDue || f.emitted {
			f.log.Warn(reason.Error())
			if err := f.restart(ctx, due, errors.New("some of its changes are lost")); err != nil {
				return err
			}
		}
		return f.commit(ctx, func(b *Bookmark) { b.setLogPosition(g.run.client.Present(now)) })
	})
	return context.Cause(ctx)
}

// findCloseCall asks, beside the run, whether the oplog reaches back less than a
// quarter further than the bookmark. The channel gives a warning, or "".
func (g *group) findCloseCall(ctx context.Context) <-chan string {
	warning := make(chan string, 1)
	if len(g.feeds) == 0 || g.earliest().Time.IsZero() {
		close(warning)
		return warning
	}
	client, watch, bookmark := g.run.client, g.watch, g.earliest()
	age := time.Unix(int64(g.now.Cluster.T), 0).Sub(bookmark.Wall())
	go func() {
		defer close(warning)
		if age > 0 && client.SeemsLost(ctx, watch, source.Before(bookmark.Wall().Add(-age/4))) && !client.SeemsLost(ctx, watch, bookmark) {
			warning <- fmt.Sprintf("a bookmark in %s came close to expiring: it was %s old, and the oplog holds little more. "+
				"Run more often, or keep a longer oplog", watch.Database, age)
		}
	}()
	return warning
}
