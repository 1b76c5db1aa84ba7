package postgres

import (
	"context"
	"fmt"
	"time"

	"tap-mongodb/singer"
)

// maxFieldWarnings bounds what is logged and remembered of a stream's undeclared fields.
const maxFieldWarnings = 20

// addRow puts a record, from a RECORD message or a batch file, in a transaction.
func (l *loader) addRow(ctx context.Context, message *singer.Message, record []singer.Field) error {
	s, err := l.stream(message)
	if err != nil {
		return err
	}
	d, now := s.layout.declaration, time.Now()
	d.arrange(s.values, record, s.warnUndeclared)
	l.stamper.stamp(s.values, d.metadata, message, now)
	remove := l.settings.HardDelete && s.layout.keyed() && isDeleted(record)
	for {
		if s.layout.definition != s.table.definition {
			changed, err := newLayout(d, s.table.name, s.table.definition)
			if err != nil {
				return err
			}
			s.layout = changed
		}
		misfit, err := l.encodeRow(ctx, s, remove, now)
		if err != nil || misfit == fitsAll {
			return err
		}
		if err := l.widen(ctx, s, misfit); err != nil {
			return err
		}
	}
}

// encodeRow adds the stream's current row, unless a value does not fit its column.
func (l *loader) encodeRow(ctx context.Context, s *stream, remove bool, now time.Time) (misfit int, err error) {
	if l.key, misfit = s.layout.appendKey(l.key[:0], s.values); misfit != fitsAll {
		return misfit, nil
	}
	lane, err := l.lanes.route(ctx, s.table, s.layout, l.key)
	if err != nil {
		return fitsAll, err
	}
	t := l.lanes.transaction(lane, now)
	size, misfit := t.chunkFor(s.table, s.layout).add(s.values, l.key, remove)
	if misfit != fitsAll {
		return misfit, nil
	}
	t.bytes += size
	s.table.bytes += size
	s.unreported++
	return fitsAll, l.lanes.sealIfFull(ctx, lane)
}

// widen gives a column a type that holds the current row's value too.
func (l *loader) widen(ctx context.Context, s *stream, i int) error {
	d, value, current := s.layout.declaration, s.values[i], s.layout.columns[i].sqlType
	p := d.properties[i]
	if value.IsNull() {
		return fmt.Errorf("stream %q: a record has no value for its key %q", d.stream, p.field)
	}
	where := describeRow(d.stream, s.layout.appendKeyLabel(nil, s.values), p.column)
	wider, sameFamily := widening(current, value, p.sqlType.kind)
	if !sameFamily && isMetadata([]byte(p.field)) {
		return fmt.Errorf("%s: the %s is not a valid %s", where, value.Type(), current.name)
	}
	if !sameFamily && l.settings.ValidateRecords && !permits(p.schema, value, l.settings.InterpretContentEncoding) {
		return fmt.Errorf("%s: the %s is not a valid %s, and the SCHEMA does not allow it; with validate_records off, the column would become %s",
			where, value.Type(), current.name, wider.name)
	}
	if err := l.lanes.drain(ctx); err != nil {
		return err
	}
	s.log.Warn(fmt.Sprintf("widening the column %q of %s from %s to %s, for a value that does not fit", p.column, s.table.name, current.name, wider.name))
	widened, err := l.catalog.widen(ctx, s.table.name, p.column, current, wider)
	if err != nil {
		return fmt.Errorf("%s: the value needs the type %s, and the column cannot be changed: %w", where, wider.name, err)
	}
	s.table.definition = widened
	return nil
}

func (s *stream) warnUndeclared(field singer.Field) {
	if len(s.undeclared) < maxFieldWarnings && !field.Value.IsNull() && !s.undeclared[string(field.Name)] && !isMetadata(field.Name) {
		s.undeclared[string(field.Name)] = true
		s.log.Warn(fmt.Sprintf("the field %.200q is not in the SCHEMA, and is left out", field.Name))
	}
}
