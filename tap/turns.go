package tap

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// untilProgress returns a context that max_run_seconds ends only once
// progressed has been called. Work whose first step takes longer than the
// limit would otherwise start anew on every run, and never get anywhere.
func (r *run) untilProgress() (_ context.Context, progressed func()) {
	ctx, cancel := context.WithCancelCause(r.unlimited)
	return ctx, sync.OnceFunc(func() { context.AfterFunc(r.limited, func() { cancel(context.Cause(r.limited)) }) })
}

// scanInTurn syncs the INCREMENTAL and FULL_TABLE streams, those that have
// waited longest first. The ones that start at once are sure to make progress,
// and so use up their turn. The others keep their place until they finish.
func (r *run) scanInTurn() {
	feeds := slices.DeleteFunc(slices.Clone(r.feeds), func(f *feed) bool { return f.method == LogBased })
	slices.SortStableFunc(feeds, func(a, b *feed) int { return cmp.Compare(a.bookmark.ReadAt, b.bookmark.ReadAt) })
	first := feeds[:min(len(feeds), r.settings.Parallelism)]
	r.eachFeed(feeds, func(f *feed) {
		ctx, err := r.limited, error(nil)
		useTurn := func(b *Bookmark) { b.ReadAt = time.Now().UnixMilli() }
		if slices.Contains(first, f) {
			ctx, f.progressed = r.untilProgress()
			err = f.commit(ctx, useTurn)
		}
		if err == nil {
			err = f.runScans(ctx)
		}
		if err == nil && f.method == Incremental { // FULL_TABLE does so with its sweep
			err = f.commit(r.unlimited, useTurn)
		}
		f.finish(ctx, err)
	})
}
