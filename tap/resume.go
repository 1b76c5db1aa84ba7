package tap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/tap/source"
	"tap-mongodb/tap/streammap"
)

// resume gives the stream its bookmark: the saved one if it still describes the
// target's rows, else one that has a snapshot due.
func (s *stream) resume(saved *Bookmark, present map[string]source.Collection) error {
	b := saved
	if saved != nil {
		if err := s.checkTakeover(saved, present); err != nil {
			return InputError{fmt.Errorf("stream %s: %w", s.id, err)}
		}
	}
	switch {
	case saved == nil:
		b = s.freshBookmark()
	case saved.Method != s.method:
		s.log.Info(fmt.Sprintf("starting afresh: the method was %s, and is now %s", saved.Method, s.method))
		b = s.freshBookmark()
		b.Version, b.QuotedIDs = saved.Version, saved.QuotedIDs
	default:
		if reason := s.outdates(saved); reason != "" {
			s.log.Info("taking a new snapshot: " + reason)
			b.restart(due)
			if (s.sweeps && s.collection.Exists()) || (saved.Format > 0 && saved.Database != s.collection.Database) {
				// The snapshot covers the backlog, which may be gone or another collection's.
				b.setLogPosition(source.LogPosition{})
			}
		} else if s.method == FullTable && b.Snapshot == complete && (s.collection.Exists() || !b.Gone) {
			b.restart(due)
		}
	}

	if s.dropped && s.method == FullTable && b.Snapshot != complete {
		b.restart(dueAfterDrop)
	}
	if s.method == LogBased && b.Snapshot.isDue() {
		b.renewVersion()
	}
	b.Format, b.Stream, b.Shape, b.Audit, b.Swept = stateFormat, s.name, s.shape, s.audit, s.sweeps
	b.Rendering, b.EventFilter = s.digestRendering(), s.digestEventFilter()
	b.Columns = s.columnsForMaps()
	b.Database, b.Collection = s.collection.Database, s.collection.Name
	b.UUID, b.Gone = cmp.Or(s.collection.UUID, b.UUID), b.Gone && !s.collection.Exists()
	s.bookmark = b
	return nil
}

func (s *stream) freshBookmark() *Bookmark {
	b := newBookmark(s.method)
	if s.method == LogBased && (!s.settings.InitialSnapshot || !s.settings.startAt.IsZero()) {
		b.Snapshot = complete
		b.setLogPosition(s.settings.startAt)
	}
	return b
}

// checkTakeover refuses to go on where that would damage or abandon a table.
func (s *stream) checkTakeover(saved *Bookmark, present map[string]source.Collection) error {
	formerName, wasAudit := saved.Stream, saved.Audit
	pythonToken := saved.Format == 0 && saved.Method == LogBased
	if saved.Format == 0 {
		formerName, wasAudit = s.id, pythonToken && s.settings.LogBasedKey == "replication_key"
	}
	switch {
	case pythonToken && !s.audit && s.settings.LogBasedKey == "":
		return fmt.Errorf("its resume token is from meltanolabs-tap-mongodb, whose state does not say how the table is keyed. " +
			"Set log_based_key to the table's primary key: replication_key (a row for each event; before 0.5) " +
			"or object_id (a row for each document; since 0.5)")
	case wasAudit && !s.audit && formerName == s.name:
		return fmt.Errorf("its table is an audit trail, which another key or method would overwrite. " +
			"Go back to LOG_BASED with log_based_key: replication_key, or load a new table with stream_name")
	case saved.Collection != s.collection.Name && strings.EqualFold(saved.Collection, s.collection.Name) && s.rule.StreamName == "" &&
		present[saved.Database+"."+saved.Collection].Exists():
		return fmt.Errorf("its table holds the collection %q, but the id now stands for %q. "+
			"Discover again with --state, or set stream_name for each in the collections setting", saved.Collection, s.collection.Name)
	}
	return nil
}

// outdates returns why the rows read under a bookmark no longer fit, or "".
func (s *stream) outdates(saved *Bookmark) string {
	switch {
	case saved.Format == 0 && s.keyPath != nil:
		return "the replication key has changed"
	case saved.Format == 0 && s.name != s.id, saved.Format > 0 && s.name != saved.Stream:
		return "the stream has a new name"
	case saved.Format == 0 && s.format.Mask == nil && !s.filtered() && s.settings.JSONMode == "plain" && !s.settings.InferSchema:
		return "" // the Python tap can have had these settings
	case saved.Gone && s.collection.Exists() && s.sweeps:
		return "the collection is back"
	case saved.Shape != s.shape:
		return "the filter, the fields, their hashing or their layout has changed"
	case saved.Rendering != "" && saved.Rendering != s.digestRendering():
		return "a stream map, a declared type or the way that values are written has changed"
	case saved.EventFilter != "" && saved.EventFilter != s.digestEventFilter():
		return "it has been skipping changes under another operation_types or change_stream_pipeline"
	case saved.Database != s.collection.Database || saved.Collection != s.collection.Name:
		return fmt.Sprintf("the bookmark is that of %s.%s", saved.Database, saved.Collection)
	case saved.UUID != "" && s.collection.UUID != "" && saved.UUID != s.collection.UUID:
		return "the collection was replaced by another of its name"
	case saved.QuotedIDs&saved.PlainIDs != 0:
		return "some string ids now need quotes"
	}
	return ""
}

// columnsForMaps returns the inferred columns, if a stream map may need them once the collection is gone.
func (s *stream) columnsForMaps() string {
	if !s.settings.InferSchema || !slices.ContainsFunc(s.outputs, func(output *streammap.Output) bool { return output.Recipe != "" }) {
		return ""
	}
	return string(s.settings.layout().Fields(s.format.Columns).JSON())
}
