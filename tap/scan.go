package tap

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

const (
	// rangesPerCursor makes ranges small enough that no cursor is left alone with a long one.
	rangesPerCursor = 4
	// startBytes of a range are read before it is split.
	startBytes = 1 << 20
	// heldBytes bounds the documents that a scan's cursors hold at once, one each.
	// Each takes about four times its size in memory, with its JSON and the garbage.
	heldBytes = 32 << 20
)

var errPaused = errors.New("the scan was paused")

// runScans syncs an INCREMENTAL or FULL_TABLE stream.
func (f *feed) runScans(ctx context.Context) error {
	for at := f.run.start; ; {
		if b := f.bookmark; !f.collection.Exists() && (!f.dropped || b.Snapshot != dueAfterDrop) {
			if !b.Gone {
				f.warnMissing()
			}
			return nil
		}
		sync := f.syncFullTable
		if f.method == Incremental {
			sync = f.syncIncremental
		}
		err := sync(ctx, f.reader(at.Cluster), at)
		if !spoilsSnapshot(err) {
			return err
		}
		if err = f.restart(ctx, due, err); err == nil {
			at, err = f.run.client.Now(ctx)
		}
		if err == nil {
			f.collection, err = f.run.client.Refresh(ctx, f.collection)
		}
		if err != nil {
			return err
		}
	}
}

func (f *feed) syncFullTable(ctx context.Context, reader source.Reader, _ source.Moment) error {
	// A view is read from its start, and so must stamp its rows anew.
	if f.bookmark.Snapshot.isDue() || f.collection.Computed() {
		if err := f.commit(ctx, func(b *Bookmark) { b.begin(f.collection) }); err != nil {
			return err
		}
	}
	if err := f.scan(ctx, reader, never); err != nil {
		return err
	}
	return f.completeSnapshot(ctx, reader)
}

func never() bool { return false }

// scan reads the bookmark's ranges side by side, until they are done or paused
// says so. All that it has read is then written or dropped.
func (f *feed) scan(ctx context.Context, reader source.Reader, paused func() bool) error {
	if f.collection.Computed() {
		return f.scanRows(ctx, reader)
	}
	if !f.split && len(f.bookmark.Ranges) > 0 && f.bookmark.Snapshot != complete {
		var err error
		if f.fewMatches, err = reader.HasFewMatches(ctx); err != nil {
			return err
		}
	}
	if f.fewMatches {
		reader = reader.ByFilterIndex()
	}
	if !f.split {
		if err := f.startAndSplit(ctx, reader, paused); err != nil {
			return err
		}
		f.split = true
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(f.settings.Parallelism, max(1, heldBytes/max(1, f.documentBytes))))
	for _, ids := range slices.Clone(f.bookmark.Ranges) {
		group.Go(func() error {
			if paused() {
				return nil
			}
			_, err := f.readRange(ctx, reader, ids, paused, false)
			return err
		})
	}
	err := group.Wait()
	if len(f.bookmark.Ranges) == 0 {
		f.task.Scanned()
	}
	return err
}

// startAndSplit reads the start of each range, which finishes a small collection
// with no further query, and splits what is left.
func (f *feed) startAndSplit(ctx context.Context, reader source.Reader, paused func() bool) error {
	ranges := slices.Clone(f.bookmark.Ranges)
	parts := max(1, rangesPerCursor*f.settings.Parallelism/max(1, len(ranges)))
	// Each part of a query by another index would repeat its search.
	if f.settings.Parallelism == 1 || f.fewMatches || (f.keyPath != nil && f.bookmark.Snapshot == complete) {
		parts = 1
	}
	for _, ids := range ranges {
		documentBytes, err := f.readRange(ctx, reader, ids, paused, true)
		if err != nil {
			return err
		}
		if !slices.Contains(f.bookmark.Ranges, ids) {
			continue
		}
		f.documentBytes = documentBytes
		split, documents, err := reader.Split(ctx, *ids, parts, documentBytes)
		if err == nil {
			err = f.commit(ctx, func(b *Bookmark) { b.replace(ids, split) })
		}
		if err != nil {
			return err
		}
		f.task.Expect(documents * int64(len(f.outputs)))
	}
	return nil
}

// readRange reads one range, checkpointing each chunk. It returns the mean size
// of its documents, as a guide to the rest.
func (f *feed) readRange(ctx context.Context, reader source.Reader, ids *raw.Range, paused func() bool, onlyStart bool) (documentBytes int, err error) {
	out, tally := f.newEmitter(f.scansToFiles()), f.newTallies()
	defer out.discard()
	var bytesRead, documentsRead int
	var last bson.RawValue // the _id of the last row not yet checkpointed
	checkpoint := func(ctx context.Context, finished bool) error {
		if last.IsZero() && !finished {
			return nil
		}
		read := raw.KeyOf(last)
		last = bson.RawValue{}
		if !finished {
			defer f.progressed()
		}
		return out.flush(ctx, func(b *Bookmark) {
			tally.moveTo(b.Positions)
			if finished {
				b.replace(ids, nil)
			} else {
				*ids = ids.Past(read)
			}
		})
	}

	err = reader.Scan(ctx, *ids, func(documents []bson.Raw, more bool) error {
		for _, document := range documents {
			row := record.ScannedRow(document, f.bookmark.SnapshotTime)
			if err := out.add(&row); err != nil {
				return err
			}
			tally.add(document)
			bytesRead, documentsRead = bytesRead+len(document), documentsRead+1
			last = row.ID
			if out.full() {
				if err := checkpoint(ctx, false); err != nil {
					return err
				}
				if paused() {
					return errPaused
				}
			}
		}
		stop := more && ((onlyStart && bytesRead >= startBytes) || paused())
		if !more || stop || !out.toFiles {
			if err := checkpoint(ctx, !more); err != nil {
				return err
			}
		}
		if stop {
			return errPaused
		}
		return nil
	})
	if errors.Is(err, errTimeUp) && out.toFiles {
		// The rows of the unfinished file need not be read again.
		err = errors.Join(err, checkpoint(context.WithoutCancel(ctx), false))
	}
	if errors.Is(err, errPaused) {
		err = nil
	}
	return bytesRead / max(1, documentsRead), err
}
