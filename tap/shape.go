package tap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/table"
)

func (s *stream) chooseFormat(entry *singer.Entry) error {
	settings := s.settings
	var declared singer.Object
	for _, property := range entry.Schema.Properties() {
		declared.Set(property.Name, property.Value) // of two with one name, the last counts
	}
	fields := settings.layout().Fields(declared)
	if settings.flat() && len(fields) == 0 && !settings.InferSchema {
		return errors.New("the flat layout needs fields: declare them in the stream's schema (Meltano's schema extra), or set infer_schema")
	}
	for i := range fields {
		fields[i].Value = table.FieldSchema(singer.Schema(fields[i].Value))
	}
	columns := settings.layout().Columns(fields, s.method == LogBased)
	for _, name := range []string{"document", "namespace", "cluster_time"} {
		if declared.Get(name) == nil || columns.Get(name) == nil {
			continue
		}
		schema := table.DocumentSchema(singer.Schema(declared.Get(name)), settings.maps.Flattens())
		if name != "document" {
			schema = table.EnvelopeSchema(name, singer.Schema(declared.Get(name)))
		}
		if schema != nil {
			columns.Set(name, schema)
		}
	}
	if err := s.chooseKeys(entry, columns); err != nil {
		return err
	}

	s.format = &record.Format{
		Database: s.collection.Database, Collection: s.collection.Name, Values: settings.values(),
		Flat: settings.flat(), KeepUndeclared: settings.InferSchema, KeepClashing: true,
	}
	if s.method == LogBased {
		s.format.EventFields = settings.EventFields
	}
	for _, path := range slices.Concat(s.rule.Include, s.rule.Exclude, s.rule.Hash) {
		if inner, prefixed := strings.CutPrefix(path, "document."); prefixed {
			s.log.Warn(fmt.Sprintf("the path %s is looked for inside a field named document; for the document's own field, write %s", path, inner))
		}
	}
	include, exclude := splitPaths(s.rule.Include), splitPaths(s.rule.Exclude)
	for _, path := range entry.Deselected() {
		switch {
		case table.IsAutomatic(path[0]) || slices.Contains(s.keys, path[0]):
			continue
		case path[0] == table.Overflow: // it stays for the selected values that do not fit
			s.format.KeepUndeclared, s.format.KeepClashing = false, false
			continue
		case settings.flat() && fields.Get(path[0]) != nil:
			exclude = append(exclude, path)
		case !settings.flat() && path[0] == "document" && len(path) == 1:
			include = [][]string{}
		case !settings.flat() && path[0] == "document":
			exclude = append(exclude, path[1:])
		}
		columns = singer.WithoutPath(columns, path)
	}
	s.format.Columns = columns
	s.format.Mask = record.NewMask(include, exclude, splitPaths(s.rule.Hash), settings.HashKey)
	if s.keyPath != nil && s.format.Mask.Hides(s.rule.ReplicationKey) {
		return fmt.Errorf("the replication key %s is excluded, deselected or hashed, but the state would hold its values; "+
			"keep the field, or choose another key", s.rule.ReplicationKey)
	}
	s.shape = s.digestShape(include, exclude, fields)
	return nil
}
