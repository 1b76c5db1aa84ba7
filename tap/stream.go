package tap

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/streammap"
)

// stream is a selected collection, with all that the catalog and the settings decide for it.
type stream struct {
	settings *Settings
	log      *slog.Logger

	id, name   string
	collection source.Collection
	rule       collectionRule

	method  Method
	keyPath []string // the user's replication key; nil for _id
	keys    []string
	audit   bool // the target keeps a row for each event
	sweeps  bool
	dropped bool // its collection is missing, and counts as empty

	format  *record.Format
	shape   string
	outputs []*streammap.Output

	bookmark *Bookmark
}

func (t *Tap) newStream(entry *singer.Entry, collection source.Collection) (*stream, error) {
	s := &stream{
		settings: t.settings, log: t.log.With(singer.StreamKey, entry.ID),
		id: entry.ID, collection: collection, rule: t.settings.ruleFor(collection),
	}
	requested, err := s.chooseMethod(entry)
	if err == nil {
		err = errors.Join(s.applySelect(entry), s.chooseFormat(entry))
	}
	if err != nil {
		return nil, InputError{fmt.Errorf("stream %s: %w", s.id, err)}
	}

	// A sweep removes every row that the snapshot did not write.
	partial := s.audit || (s.method == Incremental && !s.settings.StartDate.IsZero())
	s.sweeps = requested == FullTable || (requested == LogBased && s.method != Incremental && s.settings.takes("delete"))
	if s.settings.Sweep != nil {
		s.sweeps = *s.settings.Sweep
	}
	s.sweeps = s.sweeps && !partial
	return s, nil
}

// chooseMethod returns the user's method, which a view may not allow.
func (s *stream) chooseMethod(entry *singer.Entry) (requested Method, err error) {
	requested = s.settings.Method
	if chosen := entry.Method(); chosen != "" {
		methods := []Method{Incremental, LogBased, FullTable}
		i := slices.IndexFunc(methods, func(m Method) bool { return singer.SameWord(chosen, string(m)) })
		if i < 0 {
			return "", fmt.Errorf("the catalog's replication method %q is not INCREMENTAL, LOG_BASED or FULL_TABLE", chosen)
		}
		requested = methods[i]
	}
	keys := slices.DeleteFunc([]string{entry.ReplicationKey, entry.Root().ReplicationKey, s.rule.ReplicationKey}, func(key string) bool {
		return slices.Contains([]string{"", "_id", "replication_key", "object_id"}, strings.TrimSpace(key))
	})

	s.method = requested
	if isView := s.collection.Computed() || (entry.IsView && !s.collection.Exists()); isView && requested != FullTable {
		s.method = Incremental
		if len(keys) == 0 {
			s.method = FullTable
			s.log.Info("reading it whole on each run: a view or time series has no change stream and no unique _id. " +
				"A replication_key in the collections setting makes it incremental")
		}
	}
	if s.method == Incremental && len(keys) > 0 {
		s.rule.ReplicationKey = strings.TrimSpace(keys[0])
		s.keyPath = strings.Split(s.rule.ReplicationKey, ".")
		err = checkPath(s.rule.ReplicationKey)
	}
	return requested, err
}

func (s *stream) chooseKeys(entry *singer.Entry, columns singer.Object) error {
	s.keys = slices.Clone(entry.Keys())
	if s.keys == nil {
		s.keys = []string{"object_id"}
	}
	for i, key := range s.keys {
		if key == "_id" && columns.Get(key) == nil {
			s.keys[i] = "object_id"
		} else if columns.Get(key) == nil {
			return fmt.Errorf("the key property %q is not one of its columns", key)
		}
	}
	if s.method != LogBased {
		return nil
	}

	if s.settings.LogBasedKey == "replication_key" && slices.Equal(s.keys, []string{"object_id"}) {
		s.keys = []string{"replication_key"}
	}
	s.audit = keepsEvents(s.keys)
	if i := slices.IndexFunc(s.keys, func(key string) bool {
		return !slices.Contains([]string{"object_id", "replication_key", "_id", "namespace"}, key)
	}); i >= 0 {
		return fmt.Errorf("the key property %q would be null in deletes or snapshots; key LOG_BASED on object_id or replication_key", s.keys[i])
	}
	if s.settings.FullDocument == "none" && !s.audit {
		return errors.New("full_document: none would empty the row of every updated document; it needs log_based_key: replication_key")
	}
	return nil
}

// chooseOutputs applies the stream maps. A map that hides a field must not be
// undone by the columns that repeat a document's values.
func (s *stream) chooseOutputs() (err error) {
	s.outputs, err = s.settings.maps.For(s.name, s.id, singer.ObjectSchema(s.format.Columns), s.keys)
	for _, output := range s.outputs {
		hides := slices.ContainsFunc(output.Replaced, func(name string) bool {
			return name == "document" || s.settings.layout().IsField(name)
		})
		for _, echo := range []string{"update_description", "document_before", "raw_event"} {
			if hides && s.format.Columns.Get(echo) != nil && output.Copies(echo) {
				return fmt.Errorf("stream_maps: the map of %s removes or overwrites fields whose plain values %s would still hold; "+
					"use exclude_fields or hash_fields, or remove that column too", s.id, echo)
			}
		}
	}
	return err
}

// keepsEvents reports whether a LOG_BASED table with this key has a row for each event.
func keepsEvents(keys []string) bool {
	return len(keys) == 0 || slices.Contains(keys, "replication_key")
}

// takesEventsAboutNoDocument reports whether the key allows a row without an object_id.
func (s *stream) takesEventsAboutNoDocument() bool {
	return s.audit && !slices.Contains(s.keys, "object_id") && !slices.Contains(s.keys, "_id")
}
