// Package incremental is the INCREMENTAL method. It moves a watermark for each
// BSON class of _id or replication key, and checks the window behind it for late writes.
package incremental

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/output"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// Reader is what the method needs of a source.Reader.
type Reader interface {
	snapshot.Reader
	HighestIDs(ctx context.Context) ([]raw.Key, error)
	TopID(ctx context.Context, ids raw.Range, skip int) (raw.Key, error)
	Top(ctx context.Context, field string, keys raw.Range, skip int) (bson.Raw, error)
	ScanIDs(ctx context.Context, ids raw.Range, each source.BatchFunc) error
	CountIDs(ctx context.Context, ids raw.Range) (int64, error)
	Estimate(ctx context.Context) (count int64, hasOrphans bool, err error)
	HighestByClass(ctx context.Context, field string) map[raw.Class]raw.Key
	LacksIndex(ctx context.Context, field string) bool
	CatchUp(ctx context.Context) error
}

// Sync finishes an interrupted scan, and then reads what is new. now is the
// server's time, and checkpointed is as in a snapshot.Scanner.
func Sync(ctx context.Context, out *output.Stream, reader Reader, now time.Time, checkpointed func()) error {
	scanned := false
	scan := func() error {
		scanned = scanned || len(out.Bookmark().Ranges) > 0
		return NewScanner(out, reader.Collection(), checkpointed).Scan(ctx, reader, snapshot.Never)
	}
	err := scan()
	if err == nil {
		err = Plan(ctx, out, reader, now)
	}
	if err == nil {
		err = scan()
	}
	if err == nil && out.Bookmark().Snapshot.IsRunning() {
		return snapshot.Complete(ctx, out, reader)
	}
	if err == nil && scanned {
		err = reader.Verify(ctx)
	}
	if err != nil {
		return err
	}
	return out.Commit(ctx, state.TurnTaken{At: time.Now()})
}

// NewScanner returns the one for the ranges that the bookmark has now.
func NewScanner(out *output.Stream, collection source.Collection, checkpointed func()) *snapshot.Scanner {
	keys, watermarks := newKeys(out.Plan, collection), out.Bookmark().Watermarks
	return &snapshot.Scanner{
		Out: out, MayUseFiles: true, Search: keys.unreadFilter(watermarks), Checkpointed: checkpointed,
		NewSummer: func() snapshot.Summer { return keys.newScanSummer(watermarks) },
	}
}

// Plan moves the watermarks, and gives the bookmark the ranges that must be read to get there.
func Plan(ctx context.Context, out *output.Stream, reader Reader, now time.Time) error {
	bookmark := out.Bookmark()
	p := planner{reader: reader, keys: newKeys(out.Plan, reader.Collection()), settings: out.Plan.Settings, log: out.Log, now: now, bookmark: bookmark}
	increment, err := p.plan(ctx)
	progress := []state.Progress{increment}
	if bookmark.Snapshot.IsDue() {
		progress = []state.Progress{state.SnapshotBegun{Collection: reader.Collection(), At: time.Now()}, increment}
	}
	if err == nil {
		err = out.Commit(ctx, progress...)
	}
	if err == nil && len(increment.Ranges) > 0 && increment.Census.Older > 0 {
		// The scan must see all that was counted, whichever member it reads from.
		err = reader.CatchUp(ctx)
	}
	return err
}
