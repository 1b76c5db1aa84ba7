package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"tap-mongodb/singer/logging"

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
	// unprepared holds the SCHEMAs that wait for a round trip to share.
	unprepared []unpreparedStream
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

// handle takes a message. Of a BATCH it only checks the stream: its rows come one by one to addRow.
func (l *loader) handle(ctx context.Context, message *singer.Message) (err error) {
	if message.Type != "SCHEMA" || len(l.unprepared) == maxUnprepared {
		if err := l.prepareTables(ctx); err != nil {
			return err
		}
	}
	switch message.Type {
	case "RECORD":
		err = l.addRow(ctx, message, message.Record)
	case "BATCH":
		_, err = l.stream(message)
	case "SCHEMA":
		err = inStream(message.Stream, l.declareStream(message))
	case "ACTIVATE_VERSION":
		err = l.activateVersion(ctx, message)
	case "STATE":
		err = l.addState(message.State)
	}
	return atLine(message.Line, err)
}

func atLine(line int, err error) error {
	if err != nil {
		return fmt.Errorf("input: line %d: %w", line, err)
	}
	return nil
}

func inStream(name string, err error) error {
	if err != nil {
		return fmt.Errorf("stream %q: %w", name, err)
	}
	return nil
}

// tick does what must not wait for the next message.
func (l *loader) tick(ctx context.Context) error {
	if err := l.prepareTables(ctx); err != nil {
		return err
	}
	return l.lanes.sealDue(ctx, time.Now())
}

func (l *loader) addState(state singer.Value) error {
	// An empty state would erase the one that is saved.
	if state.IsNull() || (state.Type() == "object" && state.Raw[1] != '"' && singer.Members(state.Raw) == nil) {
		return nil
	}
	return l.checkpoints.add(state.Raw)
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
			logging.LogMetric(s.log, logging.Metric{Type: "counter", Name: "record_count", Value: float64(s.unreported), Tags: map[string]string{"stream": name}})
			s.unreported = 0
		}
	}
}
