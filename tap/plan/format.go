package plan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tap-mongodb/tap/config"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/table"
)

// declarations remembers the last schema of a catalog that was read, since most streams have the same.
type declarations struct {
	schema          singer.Schema
	withEvents      bool
	fields, columns singer.Object
}

// read returns a schema's fields, and those with the tap's own columns around them.
func (d *declarations) read(settings *config.Settings, catalog singer.Schema, withEvents bool) (fields, columns singer.Object) {
	if d.columns == nil || d.withEvents != withEvents || !bytes.Equal(d.schema, catalog) {
		d.schema, d.withEvents = catalog, withEvents
		d.fields, d.columns = readDeclared(settings, catalog, withEvents)
	}
	return slices.Clone(d.fields), slices.Clone(d.columns)
}

func readDeclared(settings *config.Settings, catalog singer.Schema, withEvents bool) (fields, columns singer.Object) {
	var declared singer.Object
	for _, property := range catalog.Properties() {
		declared.Set(property.Name, property.Value) // of two with one name, the last counts
	}
	fields = settings.Layout().Fields(declared)
	for i := range fields {
		fields[i].Value = table.FieldSchema(singer.Schema(fields[i].Value))
	}
	columns = settings.Layout().Columns(fields, withEvents)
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
	return fields, columns
}

func (s *Stream) chooseFormat(entry *singer.Entry, known *declarations) error {
	settings := s.Settings
	fields, columns := known.read(settings, entry.Schema, s.Method == config.LogBased)
	if settings.Flat() && len(fields) == 0 && !settings.InferSchema {
		return errors.New("the flat layout needs fields: declare them in the stream's schema (Meltano's schema extra), or set infer_schema")
	}
	if err := s.chooseKeys(entry, columns); err != nil {
		return err
	}

	s.Format = &record.Format{
		Database: s.Collection.Database, Collection: s.Collection.Name, Values: settings.Values(),
	}
	if s.Method == config.LogBased {
		s.Format.EventFields = settings.EventFields
	}
	s.declaredNames = fields.Names()
	s.include, s.exclude, s.Format.Columns = s.deselect(entry, columns)
	s.chooseMask()
	if s.KeyPath != nil && s.Format.Mask.Hides(s.Rule.ReplicationKey) {
		return fmt.Errorf("the replication key %s is excluded, deselected or hashed, but the state would hold its values; "+
			"keep the field, or choose another key", s.Rule.ReplicationKey)
	}
	return nil
}

// chooseMask follows any change of the field lists.
func (s *Stream) chooseMask() {
	include, exclude := s.include, s.exclude
	s.Format.Mask = record.NewMask(include, exclude, config.SplitPaths(s.Rule.Hash), s.Settings.HashKey)
	if s.only != nil {
		// The columns that are not selected come and go with the data.
		include, exclude = slices.Concat(include, s.only), config.SplitPaths(s.Rule.Exclude)
	}
	if s.Digests.Contents = s.digestContents(include, exclude); s.Settings.InferSchema {
		s.Table.Basis = s.inference.basis(s.Digests.Contents, s.Collection.UUID)
	}
}

// deselect returns the field lists and the columns that are left after the catalog's selection.
func (s *Stream) deselect(entry *singer.Entry, columns singer.Object) (include, exclude [][]string, left singer.Object) {
	settings, fields := s.Settings, s.Settings.Layout().Fields(columns)
	include, exclude = config.SplitPaths(s.Rule.Include), config.SplitPaths(s.Rule.Exclude)
	var unselected [][]string // the fields of inferred columns
	for _, path := range entry.Deselected() {
		offered, isOffered := table.Offered(singer.Member{Name: path[0], Value: fields.Get(path[0])})
		switch {
		case table.IsAutomatic(path[0]) || slices.Contains(s.keys, path[0]):
			continue
		case path[0] == table.Overflow: // it stays for the selected values that do not fit
			s.singleFields = true
			continue
		case settings.InferSchema && isOffered:
			unselected = append(unselected, slices.Concat(offered.Path, path[1:]))
		case settings.Flat() && fields.Get(path[0]) != nil:
			exclude = append(exclude, path)
		case !settings.Flat() && path[0] == "document" && len(path) == 1:
			include = [][]string{}
		case !settings.Flat() && path[0] == "document":
			exclude = append(exclude, path[1:])
		}
		columns = singer.WithoutPath(columns, path)
	}
	if settings.Flat() {
		s.sortFields(settings.Layout().Fields(columns))
	}
	for _, path := range unselected {
		// Where single fields are selected, one column brings its siblings.
		if !slices.ContainsFunc(s.only, func(selected []string) bool { return table.HasPrefix(selected, path) }) {
			exclude = append(exclude, path)
		}
	}
	if settings.InferSchema {
		exclude = append(exclude, s.excludedByName(s.inference.history.Table.Inferred, exclude)...)
	}
	return include, exclude, columns
}

// sortFields tells the selected fields that the user has declared from those that discovery has offered.
func (s *Stream) sortFields(fields singer.Object) {
	var declared singer.Object
	for _, field := range fields {
		if offered, isOffered := table.Offered(field); isOffered && s.Settings.InferSchema {
			s.inference.offered = append(s.inference.offered, offered)
		} else {
			declared = append(declared, field)
		}
	}
	s.inference.declared = declaredColumns(s.Settings, declared)
	if s.singleFields && s.Settings.InferSchema {
		s.only = [][]string{}
		for _, c := range slices.Concat(s.inference.declared, s.inference.offered) {
			if !slices.ContainsFunc(s.only, func(other []string) bool { return slices.Equal(other, c.Path) }) {
				s.only = append(s.only, c.Path)
			}
		}
	}
}
