package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"tap-mongodb/singer"
)

// loader turns messages into transactions. One goroutine at a time may use it.
type loader struct {
	settings      *Settings
	log           *slog.Logger
	currentSchema string
	catalog       *catalog
	lanes         *lanes
	checkpoints   *checkpoints
	stamper       *stamper

	streams map[string]*stream
	tables  map[tableName]*table
	// key is the current row's.
	key []byte
}

// stream is what the loader knows of a stream since its last SCHEMA.
type stream struct {
	log    *slog.Logger
	table  *table
	layout *layout
	// schema and keys are the message's, to know a repeat of it.
	schema string
	keys   []string
	// values are the current row's.
	values []singer.Value
	// undeclared holds the fields that have been warned of.
	undeclared map[string]bool
	// unreported counts the records since the last metric.
	unreported int
}

func (l *loader) stream(message *singer.Message) (*stream, error) {
	if s := l.streams[message.Stream]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("stream %q: a %s came before its SCHEMA", message.Stream, message.Type)
}

// handle takes any message but a BATCH, whose rows come one by one to addRow.
func (l *loader) handle(ctx context.Context, message *singer.Message) error {
	switch message.Type {
	case "RECORD":
		return l.addRow(ctx, message, message.Record)
	case "SCHEMA":
		if err := l.declareStream(ctx, message); err != nil {
			return fmt.Errorf("stream %q: %w", message.Stream, err)
		}
		return nil
	case "ACTIVATE_VERSION":
		return l.activateVersion(ctx, message)
	}
	// An empty state would erase the one that is saved.
	if state := message.State; state.IsNull() || (state.Type() == "object" && state.Raw[1] != '"' && singer.Members(state.Raw) == nil) {
		return nil
	}
	return l.checkpoints.add(message.State.Raw)
}

func (l *loader) declareStream(ctx context.Context, message *singer.Message) error {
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
	if s.table.shape, err = l.catalog.prepare(ctx, s.table.name, d); err != nil {
		return err
	}
	if s.layout, err = newLayout(d, s.table.name, s.table.shape); err != nil {
		return err
	}
	if s.layout.keyed() && !s.layout.indexed {
		s.log.Warn(fmt.Sprintf("%s has no unique index on (%s), so loading it is slow; create one", s.table.name, joinEach(d.keys, ", ", d.quotedColumn)))
	}
	s.schema, s.keys, s.values = string(message.Schema), message.Keys, make([]singer.Value, len(d.properties))
	l.streams[message.Stream] = s
	return nil
}

func (l *loader) newStream(name string) (*stream, error) {
	s := &stream{log: l.log.With(singer.StreamKey, name), undeclared: map[string]bool{}}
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

func (l *loader) activateVersion(ctx context.Context, message *singer.Message) error {
	if !l.settings.sweeps() {
		return nil
	}
	s, err := l.stream(message)
	if err == nil {
		err = l.lanes.gather(ctx, s.table)
	}
	if err != nil {
		return err
	}
	l.lanes.transaction(s.table.home, time.Now()).addSweep(s.table, &sweep{message.Stream, string(message.Version.Raw), s.table.name, l.settings.HardDelete})
	return l.lanes.sealIfFull(ctx, s.table.home)
}

// reportCounts logs a metric for each stream that has had records since the last call.
func (l *loader) reportCounts() {
	for name, s := range l.streams {
		if s.unreported > 0 {
			singer.LogMetric(s.log, singer.Metric{Type: "counter", Name: "record_count", Value: float64(s.unreported), Tags: map[string]string{"stream": name}})
			s.unreported = 0
		}
	}
}
