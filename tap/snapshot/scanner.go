// Package snapshot is the one scanner. It reads a bookmark's ranges of _ids side
// by side, for every replication method, and checkpoints as it goes.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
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

// Reader is what a scan needs of a source.Reader.
type Reader interface {
	output.IDClasses
	Collection() source.Collection
	Scan(ctx context.Context, query source.Query, each source.BatchFunc) error
	Split(ctx context.Context, ids raw.Range, parts, documentBytes int) ([]raw.Range, int64, error)
	HasFewMatches(ctx context.Context, only bson.D) (bool, error)
	ScanRows(ctx context.Context, search bson.D, restart func() error, each source.BatchFunc) error
	RowIDs(ctx context.Context, search bson.D, repeated func(id bson.RawValue)) (raw.ClassSet, error)
	Verify(ctx context.Context) error
}

// Summer keeps checksums of the documents that one cursor emits.
type Summer interface {
	// Skips reports whether a document was emitted before, as it is now.
	Skips(document bson.Raw) bool
	Add(document bson.Raw)
	// Take returns the checksums since the last call.
	Take() state.Checksummed
}

type noSums struct{}

func (noSums) Skips(bson.Raw) bool     { return false }
func (noSums) Add(bson.Raw)            {}
func (noSums) Take() state.Checksummed { return nil }

// Scanner reads the ranges of one snapshot or increment, in one or more calls of Scan.
type Scanner struct {
	Out *output.Stream
	// MayUseFiles lets the rows go to batch files.
	MayUseFiles bool
	// Search, if set, matches the replication keys that are to be read.
	Search bson.D
	// NewSummer and Checkpointed may be nil. The second is told of each place that a scan can resume from.
	NewSummer    func() Summer
	Checkpointed func()

	split         bool
	fewMatches    bool // of the filter
	documentBytes int  // the mean, where the ranges were split
}

// Spoils reports whether an error calls for a new snapshot, not for failure.
func Spoils(err error) bool {
	return errors.Is(err, source.ErrCollectionChanged) || errors.Is(err, output.ErrIDClash)
}

// ReadWhole is FULL_TABLE: it begins a snapshot or finishes one, and sweeps.
func (s *Scanner) ReadWhole(ctx context.Context, reader Reader) error {
	// A view is read from its start, and so must stamp its rows anew.
	if s.Out.Bookmark().Snapshot.IsDue() || reader.Collection().Computed() {
		if err := s.Out.Commit(ctx, state.SnapshotBegun{Collection: reader.Collection(), At: time.Now()}); err != nil {
			return err
		}
	}
	if err := s.Scan(ctx, reader, Never); err != nil {
		return err
	}
	return Complete(ctx, s.Out, reader)
}

// NoteStart has a FULL_TABLE bookmark keep the time of a snapshot that is about
// to begin. --verify takes the changes after it for ones that are on their way.
func NoteStart(ctx context.Context, out *output.Stream, client *source.Client, now source.Moment) error {
	if out.Plan.Method != config.FullTable || !out.Bookmark().Snapshot.IsDue() || !client.Server.Causal {
		return nil
	}
	return out.Commit(ctx, state.LogReset{To: client.Present(now)})
}

// Complete ends a snapshot whose ranges are read, if they were all read from the same collection.
func Complete(ctx context.Context, out *output.Stream, reader Reader) error {
	if reader.Collection().Exists() {
		if err := reader.Verify(ctx); err != nil {
			return err
		}
	}
	return out.Sweep(ctx)
}

// Rescan finishes the bookmark's rescans, if its snapshot is complete.
func Rescan(ctx context.Context, out *output.Stream, reader Reader, checkpointed func()) (err error) {
	for err == nil && (out.Bookmark().Rescanning || out.Bookmark().AwaitsRescan()) {
		if !out.Bookmark().Rescanning {
			err = out.Commit(ctx, state.RescanBegun{})
		}
		if err == nil {
			err = (&Scanner{Out: out, MayUseFiles: true, Checkpointed: checkpointed}).Scan(ctx, reader, Never)
		}
	}
	return err
}

// Never is the paused of a scan that runs to its end.
func Never() bool { return false }

// Scan reads the bookmark's ranges, until they are done or paused says so. All
// that it has read is then written or dropped.
func (s *Scanner) Scan(ctx context.Context, reader Reader, paused func() bool) error {
	switch {
	case len(s.Out.Bookmark().Ranges) == 0:
		return nil
	case reader.Collection().Computed():
		return s.scanRows(ctx, reader)
	case !s.split:
		if err := s.startAndSplit(ctx, reader, paused); err != nil {
			return err
		}
		s.split = true
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(s.Out.Plan.Settings.Parallelism, max(1, heldBytes/max(1, s.documentBytes))))
	for _, ids := range s.Out.Bookmark().Ranges {
		group.Go(func() (err error) {
			if !paused() {
				_, err = s.readRange(ctx, reader, ids, paused, false)
			}
			return err
		})
	}
	err := group.Wait()
	if len(s.Out.Bookmark().Ranges) == 0 {
		s.Out.Task.Scanned()
	}
	return err
}

// startAndSplit reads the start of each range, which finishes a small collection
// with no further query, and splits what is left.
func (s *Scanner) startAndSplit(ctx context.Context, reader Reader, paused func() bool) (err error) {
	bookmark, cursors := s.Out.Bookmark(), s.Out.Plan.Settings.Parallelism
	isIncrement := bookmark.Snapshot == state.Complete && !bookmark.Rescanning
	isBounded := bookmark.Rescanning && bookmark.Rescans[0].IDs != raw.Range{}
	if !isIncrement && !isBounded && s.Search == nil {
		if s.fewMatches, err = reader.HasFewMatches(ctx, bookmark.RescanFilter()); err != nil {
			return err
		}
	}
	parts := max(1, rangesPerCursor*cursors/len(bookmark.Ranges))
	// Each part of a query by another index would repeat its search.
	if cursors == 1 || s.fewMatches || (isIncrement && s.Search != nil) {
		parts = 1
	}
	for _, ids := range bookmark.Ranges {
		documentBytes, err := s.readRange(ctx, reader, ids, paused, true)
		if err != nil {
			return err
		}
		rest, unfinished := s.Out.Bookmark().Range(state.IDOf(ids))
		if !unfinished {
			continue
		}
		s.documentBytes = documentBytes
		split, documents, err := reader.Split(ctx, rest, parts, documentBytes)
		if err == nil {
			err = s.Out.Commit(ctx, state.RangeSplit{Range: state.IDOf(ids), Parts: split})
		}
		if err != nil {
			return err
		}
		s.Out.Task.Expect(documents * int64(len(s.Out.Plan.Outputs)))
	}
	return nil
}

func (s *Scanner) newSummer() Summer {
	if s.NewSummer == nil {
		return noSums{}
	}
	return s.NewSummer()
}

var errPaused = errors.New("the scan was paused")

// readRange reads one range, checkpointing each chunk. It returns the mean size
// of its documents, as a guide to the rest.
func (s *Scanner) readRange(ctx context.Context, reader Reader, ids raw.Range, paused func() bool, onlyStart bool) (documentBytes int, err error) {
	buffer, sums, snapshotTime := s.Out.NewBuffer(reader, s.MayUseFiles), s.newSummer(), s.Out.Bookmark().SnapshotTime
	defer buffer.Discard()
	var bytesRead, documentsRead int
	var last bson.RawValue // the _id of the last row not yet checkpointed
	checkpoint := func(ctx context.Context) error {
		if last.IsZero() {
			return nil
		}
		advanced := state.RangeAdvanced{Range: state.IDOf(ids), Past: raw.KeyOf(last)}
		if last = (bson.RawValue{}); s.Checkpointed != nil {
			defer s.Checkpointed()
		}
		return buffer.Flush(ctx, sums.Take(), advanced)
	}

	query := source.Query{IDs: ids, Search: s.Search, Only: s.Out.Bookmark().RescanFilter(), ByFilterIndex: s.fewMatches, DocumentBytes: s.documentBytes}
	err = reader.Scan(ctx, query, func(documents []bson.Raw, more bool) error {
		var row record.Row
		for _, document := range documents {
			row = record.ScannedRow(document, snapshotTime)
			if bytesRead, documentsRead, last = bytesRead+len(document), documentsRead+1, row.ID; sums.Skips(document) {
				continue
			}
			if err := buffer.Add(ctx, &row); err != nil {
				last = bson.RawValue{}
				return err
			}
			sums.Add(document)
			if buffer.Full() {
				if err := checkpoint(ctx); err != nil {
					return err
				}
				if paused() {
					return errPaused
				}
			}
		}
		switch {
		case !more:
			last = bson.RawValue{}
			return buffer.Flush(ctx, sums.Take(), state.RangeDone{Range: state.IDOf(ids)})
		case (onlyStart && bytesRead >= startBytes) || paused():
			return cmp.Or(checkpoint(ctx), errPaused)
		case !buffer.UsesFiles():
			return checkpoint(ctx)
		}
		return nil
	})
	if errors.Is(err, ErrTimeUp) && buffer.UsesFiles() {
		// The rows of the unfinished file need not be read again.
		err = errors.Join(err, checkpoint(context.WithoutCancel(ctx)))
	}
	if errors.Is(err, errPaused) {
		err = nil
	}
	return bytesRead / max(1, documentsRead), err
}

// ErrTimeUp is the cause to cancel a scan with when there is time to finish its batch files.
var ErrTimeUp = errors.New("max_run_seconds has passed")
