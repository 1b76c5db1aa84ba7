package state

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
)

func blank(method config.Method) Bookmark {
	return Bookmark{
		ReplicationKey: "replication_key", Format: format, Method: method, Snapshot: FirstDue,
		Ranges: []raw.Range{}, Rescans: []Rescan{}, Watermarks: []Watermark{},
	}
}

// Resume returns the bookmark that a run starts from: the saved one if it still
// describes the target's rows, else one with a snapshot due, and why. saved is
// nil if the state has none. A bookmark that cannot be understood is an error.
func Resume(saved []byte, stream *plan.Stream, now time.Time) (b Bookmark, why string, err error) {
	old, err := load(saved, stream)
	if err == nil && old != nil {
		if err = checkTakeover(*old, stream); err != nil {
			return b, "", fmt.Errorf("stream %s: %w", stream.ID, err)
		}
	}
	switch {
	case errors.Is(err, errUnknownKey):
		return b, "", fmt.Errorf("stream %s: %w", stream.ID, err)
	case err != nil:
		return b, "", fmt.Errorf("state: the bookmark of %s: %w. Restore it, or remove it to reload the stream", stream.ID, err)
	case old == nil:
		b = fresh(stream)
	case old.Method != stream.Method:
		b, why = fresh(stream), fmt.Sprintf("starting afresh: the method was %s, and is now %s", old.Method, stream.Method)
		b.Version, b.QuotedIDs = old.Version, old.QuotedIDs
		if stream.Dropped && b.Snapshot.IsDue() {
			b = Apply(b, SnapshotDue{Dropped: true, At: now})
		}
	default:
		b, why = carryOn(*old, stream, now)
	}

	if stream.Method == config.LogBased && b.Snapshot.IsDue() {
		b = b.withNewVersion(now)
	}
	collection := stream.Collection
	b.Stream, b.Database, b.Collection, b.RenamedFrom = stream.Name, collection.Database, collection.Name, ""
	b.UUID, b.Gone = cmp.Or(collection.UUID, b.UUID), b.Gone && !collection.Exists()
	b.Audit, b.Swept, b.Table = stream.Audit, stream.Sweeps, stream.Table
	b.Contents, b.Rendering, b.EventFilter = stream.Digests.Contents, stream.Digests.Rendering, stream.Digests.EventFilter
	if old != nil {
		b = b.WithBackfill(stream)
	}
	return b.withResync(stream), why, nil
}

func fresh(stream *plan.Stream) Bookmark {
	b := blank(stream.Method)
	if stream.SkipsSnapshot {
		return Apply(b, SnapshotCompleted{}, LogReset{stream.Settings.Start})
	}
	b.SweepOnce = stream.HasTwin
	return b
}

// carryOn goes on from a bookmark of the same method.
func carryOn(b Bookmark, stream *plan.Stream, now time.Time) (_ Bookmark, why string) {
	due := SnapshotDue{Dropped: stream.Dropped, Stale: b.Contents != stream.Digests.Contents, At: now}
	if reason := outdatedBy(b, stream); reason != "" {
		// A sweep leaves a deleted document's values in its row, and its event empties them.
		mayHide := b.Contents != stream.Digests.Contents || b.Rendering != stream.Digests.Rendering
		if (stream.Sweeps && stream.Collection.Exists() && (!mayHide || b.UUID != stream.Collection.UUID)) || b.Database != stream.Collection.Database {
			// The snapshot covers the backlog, which may be gone or another collection's.
			b = Apply(b, LogReset{})
		}
		return Apply(b, due), "taking a new snapshot: " + reason
	}
	staysEmpty := b.Gone && b.Snapshot == Complete && !stream.Collection.Exists()
	if stream.Method == config.FullTable && !staysEmpty && (b.Snapshot == Complete || stream.Dropped) {
		return Apply(b, due), ""
	}
	return b, ""
}

// checkTakeover refuses to go on where that would damage a table, or leak into it.
func checkTakeover(b Bookmark, stream *plan.Stream) error {
	switch {
	case b.Audit && !stream.Audit && b.Stream == stream.Name:
		return errors.New("its table is an audit trail, which another key or method would overwrite. " +
			"Go back to LOG_BASED with log_based_key: replication_key, or load a new table with stream_name")
	case b.RenamedFrom != "":
		return stream.CheckRename(b.RenamedFrom)
	}
	return nil
}

// outdatedBy returns why the rows read under a bookmark no longer fit, or "".
func outdatedBy(b Bookmark, stream *plan.Stream) string {
	switch collection := stream.Collection; {
	case b.Stream != stream.Name:
		return "the stream has a new name"
	case b.Gone && collection.Exists() && stream.Sweeps:
		return "the collection is back"
	case b.Contents != stream.Digests.Contents:
		return "the filter, the replication key, the fields, their hashing or their layout has changed"
	case b.Rendering != stream.Digests.Rendering:
		return "a stream map, a declared type or the way that values are written has changed"
	case b.EventFilter != "" && b.EventFilter != stream.Digests.EventFilter:
		return "it has been skipping changes under another operation_types or change_stream_pipeline"
	case b.Database != collection.Database || b.Collection != collection.Name:
		return fmt.Sprintf("the bookmark is that of %s.%s", b.Database, b.Collection)
	case b.UUID != "" && collection.UUID != "" && b.UUID != collection.UUID:
		return "the collection has a new UUID: it was replaced by another of its name, or copied to another shard by movePrimary"
	case b.QuotedIDs&b.PlainIDs != 0:
		return "some string ids now need quotes"
	}
	return ""
}
