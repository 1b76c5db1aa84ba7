package plan

import (
	"errors"
	"fmt"
	"slices"

	"tap-mongodb/tap/config"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/table"
)

func (s *Stream) chooseFormat(entry *singer.Entry) error {
	settings := s.Settings
	var declared singer.Object
	for _, property := range entry.Schema.Properties() {
		declared.Set(property.Name, property.Value) // of two with one name, the last counts
	}
	fields := settings.Layout().Fields(declared)
	if settings.Flat() && len(fields) == 0 && !settings.InferSchema {
		return errors.New("the flat layout needs fields: declare them in the stream's schema (Meltano's schema extra), or set infer_schema")
	}
	for i := range fields {
		fields[i].Value = table.FieldSchema(singer.Schema(fields[i].Value))
	}
	columns := settings.Layout().Columns(fields, s.Method == config.LogBased)
	for _, name := range []string{"document", "namespace", "cluster_time"} {
		if declared.Get(name) == nil || columns.Get(name) == nil {
			continue
		}
		schema := table.DocumentSchema(singer.Schema(declared.Get(name)), settings.Maps.Flattens())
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

	s.Format = &record.Format{
		Database: s.Collection.Database, Collection: s.Collection.Name, Values: settings.Values(),
		Flat: settings.Flat(), KeepUndeclared: settings.InferSchema, KeepClashing: true,
	}
	if s.Method == config.LogBased {
		s.Format.EventFields = settings.EventFields
	}
	include, exclude := config.SplitPaths(s.Rule.Include), config.SplitPaths(s.Rule.Exclude)
	for _, path := range entry.Deselected() {
		switch {
		case table.IsAutomatic(path[0]) || slices.Contains(s.keys, path[0]):
			continue
		case path[0] == table.Overflow: // it stays for the selected values that do not fit
			s.Format.KeepUndeclared, s.Format.KeepClashing = false, false
			continue
		case settings.Flat() && fields.Get(path[0]) != nil:
			exclude = append(exclude, path)
		case !settings.Flat() && path[0] == "document" && len(path) == 1:
			include = [][]string{}
		case !settings.Flat() && path[0] == "document":
			exclude = append(exclude, path[1:])
		}
		columns = singer.WithoutPath(columns, path)
	}
	s.Format.Columns = columns
	s.Format.Mask = record.NewMask(include, exclude, config.SplitPaths(s.Rule.Hash), settings.HashKey)
	if s.KeyPath != nil && s.Format.Mask.Hides(s.Rule.ReplicationKey) {
		return fmt.Errorf("the replication key %s is excluded, deselected or hashed, but the state would hold its values; "+
			"keep the field, or choose another key", s.Rule.ReplicationKey)
	}
	s.Digests.Contents = s.digestContents(include, exclude, fields)
	return nil
}
