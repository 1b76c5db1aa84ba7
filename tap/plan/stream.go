// Package plan decides, without any I/O, all that stays the same for a stream
// throughout a run: its name, method, keys, columns and masks.
package plan

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer/logging"
	"tap-mongodb/singer/spelling"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/table"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/streammap"
)

// Stream is a selected collection, with all that the catalog and the settings
// decide for it. It does not change once Inventory.Plan has returned it.
type Stream struct {
	Settings *config.Settings

	// ID is the catalog's and the state's. Name is the one in messages, before any alias.
	ID, Name   string
	Collection source.Collection
	// Dropped says that the collection is missing, and counts as empty.
	Dropped bool
	// HasTwin says that another collection could have loaded the stream's table, before a full refresh.
	HasTwin bool
	// SkipsSnapshot says that it starts with the changes, if it has no bookmark.
	SkipsSnapshot bool
	Rule          config.Rule

	Method config.Method
	// KeyPath is the user's replication key, which Rule has as text. It is nil for _id.
	KeyPath []string
	// Audit says that the target keeps a row for each event.
	Audit bool
	// Sweeps says that every snapshot ends with ACTIVATE_VERSION, and MaySweep
	// that one does if it replaces rows read under other keys or settings.
	Sweeps, MaySweep bool

	Format  *record.Format
	Outputs []*streammap.Output
	Digests Digests

	// Table is what the bookmark is to remember. Added and Retired name the
	// columns that change with this run, and Backfill, if set, the rows that they change.
	Table          table.Memory
	Added, Retired []string
	Backfill       *Backfill

	// Resync matches the documents to emit again, if Digests.Resync is set.
	Resync bson.D

	inference inference
	fields    streammap.Fields
	// include and exclude are the field lists, with the catalog's selection. declaredNames are the catalog's fields.
	include, exclude [][]string
	declaredNames    []string
	// singleFields says that the selection names fields one by one. Under inference, only has their paths.
	singleFields bool
	only         [][]string
	// masked are the inferred columns that the settings keep empty.
	masked singer.Object

	keys  []string
	masks *Masks
	log   *slog.Logger
}

func newStream(settings *config.Settings, entry *singer.Entry, collection source.Collection, history History, known *declarations, log *slog.Logger) (*Stream, error) {
	s := &Stream{
		Settings: settings, log: log.With(logging.StreamKey, entry.ID),
		ID: entry.ID, Collection: collection, Rule: settings.RuleFor(collection),
	}
	s.inference = inference{settings: settings, history: history, treat: s.treat}
	s.Table = table.Memory{Inferred: history.Table.Inferred, JSONText: history.Table.JSONText, New: []table.Sighting{}}
	err := s.chooseMethod(entry)
	if err == nil {
		err = errors.Join(s.applySelect(entry), s.chooseFormat(entry, known))
	}
	if err != nil {
		return nil, config.InputError{Err: fmt.Errorf("stream %s: %w", s.ID, err)}
	}

	if filter, wanted := settings.ResyncFor(collection); wanted {
		s.Resync, s.Digests.Resync = filter, digest(filter.String())
	}

	// A sweep removes every row that the snapshot did not write.
	partial := s.Audit || (s.Method == config.Incremental && !s.Settings.StartDate.IsZero())
	s.Sweeps = s.Method == config.FullTable || (s.Method == config.LogBased && settings.Takes("delete"))
	s.MaySweep = s.Sweeps || s.Method == config.Incremental
	if settings.Sweep != nil {
		s.Sweeps, s.MaySweep = *settings.Sweep, *settings.Sweep
	}
	s.Sweeps, s.MaySweep = s.Sweeps && !partial, s.MaySweep && !partial
	return s, nil
}

// chooseMethod takes the user's method, unless a view does not allow it.
func (s *Stream) chooseMethod(entry *singer.Entry) (err error) {
	requested := s.Settings.Method
	if chosen := entry.Method(); chosen != "" {
		methods := []config.Method{config.Incremental, config.LogBased, config.FullTable}
		i := slices.IndexFunc(methods, func(m config.Method) bool { return spelling.SameWord(chosen, string(m)) })
		if i < 0 {
			return fmt.Errorf("the catalog's replication method %q is not INCREMENTAL, LOG_BASED or FULL_TABLE", chosen)
		}
		requested = methods[i]
	}
	keys := slices.DeleteFunc([]string{entry.ReplicationKey, entry.Root().ReplicationKey, s.Rule.ReplicationKey}, func(key string) bool {
		return slices.Contains([]string{"", "_id", "replication_key", "object_id"}, strings.TrimSpace(key))
	})

	s.Method = requested
	if isView := s.Collection.Computed() || (entry.IsView && !s.Collection.Exists()); isView && requested != config.FullTable {
		s.Method = config.Incremental
		if len(keys) == 0 {
			s.Method = config.FullTable
			s.log.Info("reading it whole on each run: a view or time series has no change stream and no unique _id. " +
				"A replication_key in the collections setting makes it incremental")
		}
	}
	if s.Method == config.Incremental && len(keys) > 0 {
		s.Rule.ReplicationKey = strings.TrimSpace(keys[0])
		s.KeyPath = strings.Split(s.Rule.ReplicationKey, ".")
		err = config.CheckPath(s.Rule.ReplicationKey)
	}
	return err
}

func (s *Stream) chooseKeys(entry *singer.Entry, columns singer.Object) error {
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
	if s.Method != config.LogBased {
		return nil
	}

	if s.Settings.LogBasedKey == "replication_key" && slices.Equal(s.keys, []string{"object_id"}) {
		s.keys = []string{"replication_key"}
	}
	s.Audit = s.KeepsEvents(s.keys)
	if i := slices.IndexFunc(s.keys, func(key string) bool {
		return !slices.Contains([]string{"object_id", "replication_key", "_id", "namespace"}, key)
	}); i >= 0 {
		return fmt.Errorf("the key property %q would be null in deletes or snapshots; key LOG_BASED on object_id or replication_key", s.keys[i])
	}
	if cause := s.Rule.Volatile(); cause != "" && !s.Audit {
		return fmt.Errorf("its filter uses %s, so documents would enter and leave it with no change event to say so; use a fixed bound, or FULL_TABLE", cause)
	}
	if s.Settings.FullDocument == "none" && !s.Audit {
		return errors.New("full_document: none would empty the row of every updated document; it needs log_based_key: replication_key")
	}
	return nil
}

// chooseOutputs applies the stream maps. A map that hides a field must not be
// undone by the columns that repeat a document's values.
func (s *Stream) chooseOutputs() (err error) {
	if s.Settings.InferSchema {
		s.fields.Name = s.computedName
	}
	s.Outputs, err = s.Settings.Maps.For(s.Name, s.ID, singer.ObjectSchema(s.Format.Columns), s.keys, s.fields)
	for _, output := range s.Outputs {
		if !s.KeepsEvents(output.Keys) && s.Method == config.LogBased && s.Settings.Takes("delete") && output.Schema.Properties().Get("_sdc_deleted_at") == nil {
			return fmt.Errorf("stream_maps: the map of %s removes _sdc_deleted_at, so the rows of deleted documents would stay live; keep that column", s.ID)
		}
		hides := slices.ContainsFunc(output.Replaced, func(name string) bool {
			return name == "document" || s.Settings.Layout().IsField(name)
		})
		for _, echo := range []string{"update_description", "document_before", "raw_event"} {
			if hides && s.Format.Columns.Get(echo) != nil && output.Copies(echo) {
				return fmt.Errorf("stream_maps: the map of %s removes or overwrites fields whose plain values %s would still hold; "+
					"use exclude_fields or hash_fields, or remove that column too", s.ID, echo)
			}
		}
	}
	s.Digests.Rendering, s.Digests.EventFilter = s.digestRendering(), s.digestEventFilter()
	return err
}

// KeepsEvents reports whether a table with this key has a row for each event. A stream map may change the key.
func (s *Stream) KeepsEvents(keys []string) bool {
	return s.Method == config.LogBased && (len(keys) == 0 || slices.Contains(keys, "replication_key"))
}

// TakesEventsAboutNoDocument reports whether the key allows a row without an object_id.
func (s *Stream) TakesEventsAboutNoDocument() bool {
	return s.Audit && !slices.Contains(s.keys, "object_id") && !slices.Contains(s.keys, "_id")
}

// Filtered reports whether only some of the collection's documents are loaded.
func (s *Stream) Filtered() bool { return len(s.Rule.Filter) > 0 }
