package postgres

import (
	"fmt"
	"slices"

	"tap-mongodb/singer"
)

// layout says how the records of one declaration become rows of one definition. It
// never changes, so the rows on their way to PostgreSQL can refer to it.
type layout struct {
	declaration *declaration
	definition  *definition
	table       tableName
	// columns has one for each property.
	columns []column

	// indexed is set if a unique index covers just the key.
	indexed bool
	// exactKeys is set if keys are equal in PostgreSQL only when their bytes are.
	exactKeys bool
	// copyable is set if COPY can take every column, and would fail on a key that is there.
	copyable bool
}

func newLayout(d *declaration, table tableName, s *definition) (*layout, error) {
	l := &layout{declaration: d, definition: s, table: table, exactKeys: true}
	for _, p := range d.properties {
		c, exists := s.columns[p.column]
		if !exists {
			return nil, fmt.Errorf("the column %q has gone from %s", p.column, table)
		}
		l.columns = append(l.columns, c)
	}
	var numbers []int
	for _, key := range d.keys {
		c := l.columns[key]
		numbers, l.exactKeys = append(numbers, c.number), l.exactKeys && c.sqlType.equalAsBytes() && !c.looseCollation
	}
	slices.Sort(numbers)
	l.indexed = slices.ContainsFunc(s.uniqueKeys, func(unique []int) bool {
		return slices.Equal(numbers, slices.Sorted(slices.Values(unique)))
	})
	l.copyable = (l.indexed || !l.keyed()) && !slices.ContainsFunc(l.columns, func(c column) bool { return c.sqlType.sentAsText() })
	return l, nil
}

func (l *layout) keyed() bool { return len(l.declaration.keys) > 0 }

// spreadable reports whether rows with different key bytes may be written in any order.
func (l *layout) spreadable() bool { return l.indexed && l.exactKeys }

// fitsAll is returned in place of the index of a value that does not fit its column.
const fitsAll = -1

// appendKey appends bytes that identify a row. A key that is null does not fit.
func (l *layout) appendKey(dst []byte, values []singer.Value) (_ []byte, misfit int) {
	for _, i := range l.declaration.keys {
		start, t, fits := len(dst), &l.columns[i].sqlType, false
		if dst, fits = t.appendField(dst, values[i], l.declaration.properties[i].sqlType.kind); !fits || values[i].IsNull() {
			return dst, i
		}
		if t.kind == kindNumeric && !t.array {
			// 1 and 1.0 are one key.
			clear(dst[start+4+numericScaleOffset:][:2])
		}
	}
	return dst, fitsAll
}

// appendRow appends a row in the binary form of COPY.
func (l *layout) appendRow(dst []byte, values []singer.Value) (_ []byte, misfit int) {
	dst = append(dst, byte(len(values)>>8), byte(len(values)))
	for i, value := range values {
		var fits bool
		if dst, fits = l.columns[i].sqlType.appendField(dst, value, l.declaration.properties[i].sqlType.kind); !fits {
			return dst, i
		}
	}
	return dst, fitsAll
}

// appendKeyLabel appends a row's key as an error message shows it.
func (l *layout) appendKeyLabel(dst []byte, values []singer.Value) []byte {
	const maxBytes = 120
	for n, i := range l.declaration.keys {
		if n > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(dst, values[i].Raw[:min(len(values[i].Raw), maxBytes)]...)
	}
	return dst
}

// widening returns the narrowest type that holds both a column's values and one
// more. It reports whether that only lifts a limit, and keeps numbers or times as such.
func widening(current sqlType, value singer.Value, declared kind) (wider sqlType, sameFamily bool) {
	for _, wider = range current.wider() {
		if wider.holds(value, declared) {
			break
		}
	}
	return wider, wider.array == current.array && (wider.kind != kindText || current.kind == kindText)
}
