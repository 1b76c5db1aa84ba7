package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tap-mongodb/singer/logging"

	"tap-mongodb/singer"
)

// maxUnprepared is how many consecutive SCHEMAs share a round trip.
const maxUnprepared = 100

// unpreparedStream has had a SCHEMA that its table may not fit yet.
type unpreparedStream struct {
	stream      *stream
	declaration *declaration
	line        int
}

// declareStream takes a SCHEMA. The stream has no layout for it until prepareTables.
func (l *loader) declareStream(message *singer.Message) error {
	s := l.streams[message.Stream]
	if s != nil && s.schema == string(message.Schema) && slices.Equal(s.keys, message.Keys) {
		return nil
	}
	d, err := declare(message.Stream, message.Schema, message.Keys, l.settings.AddRecordMetadata, l.settings.InterpretContentEncoding)
	if err != nil {
		return err
	}
	if s == nil {
		if s, err = l.newStream(message.Stream); err != nil {
			return err
		}
	}
	s.schema, s.keys, s.values = string(message.Schema), message.Keys, make([]singer.Value, len(d.properties))
	l.streams[message.Stream], l.unprepared = s, append(l.unprepared, unpreparedStream{s, d, message.Line})
	return nil
}

func (l *loader) newStream(name string) (*stream, error) {
	s := &stream{log: l.log.With(logging.StreamKey, name), undeclared: map[string]bool{}}
	target := nameTable(name, l.settings.DefaultTargetSchema, l.currentSchema)
	if target.table == "" {
		return nil, errors.New("the table is named by what follows the last hyphen, and that is empty")
	}
	if s.table = l.tables[target]; s.table != nil {
		s.log.Warn(fmt.Sprintf("another stream loads into %s too, since a table is named by what follows the last hyphen", target))
		return s, nil
	}
	s.table = &table{name: target, home: l.lanes.all[len(l.tables)%len(l.lanes.all)]}
	l.tables[target] = s.table
	return s, nil
}

// prepareTables gives the streams that have had a SCHEMA their tables and columns.
func (l *loader) prepareTables(ctx context.Context) error {
	streams := l.unprepared
	if l.unprepared = nil; streams == nil {
		return nil
	}
	needs := make([]tableNeed, len(streams))
	for i, each := range streams {
		needs[i] = tableNeed{each.stream.table.name, each.declaration}
	}
	definitions, failure := l.catalog.prepare(ctx, needs)
	for i, each := range streams {
		err := failure
		if i < len(definitions) {
			err = each.stream.adopt(each.declaration, definitions[i])
		}
		if err != nil {
			return atLine(each.line, inStream(each.declaration.stream, err))
		}
	}
	return nil
}

func (s *stream) adopt(d *declaration, current *definition) (err error) {
	s.table.definition = current
	if s.layout, err = newLayout(d, s.table.name, current); err == nil && s.layout.keyed() && !s.layout.indexed {
		s.log.Warn(fmt.Sprintf("%s has no unique index on (%s), so loading it is slow; create one", s.table.name, joinEach(d.keys, ", ", d.quotedColumn)))
	}
	return err
}
