package batch

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/tap/table"
)

// maxStructFields is where an object is taken for a map, and kept as JSON.
const maxStructFields = 1000

// cell is the place of a value in the JSON of a file's rows.
type cell struct{ row, start, end int32 }

// column collects one column's values for a file.
type column struct {
	name     string
	declared singer.Schema
	seen     table.Observed
	cells    []cell     // that are not null
	escaped  bool       // some string has a backslash
	stored   table.Kind // once it is settled: Object for a struct, and Any for JSON

	// A struct has fields until it meets a value that they cannot hold.
	isStruct bool
	fields   []*column
	byName   map[string]*column
	// next is the field that last came after this one. Rows tend to keep their order.
	next *column
}

func (c *column) addField(name string) *column {
	field := &column{name: name}
	c.fields, c.byName[name] = append(c.fields, field), field
	return field
}

// find returns a field, or nil. previous is the one before it in this row, or the struct itself.
func (c *column) find(name []byte, previous *column) *column {
	if previous != c && previous.next != nil && previous.next.name == string(name) {
		return previous.next
	}
	found := c.byName[string(name)]
	if previous != c {
		previous.next = found
	}
	return found
}

func (c *column) has(row int32) bool { return len(c.cells) > 0 && c.cells[len(c.cells)-1].row == row }

// reserve makes room for so many times the cells.
func (c *column) reserve(times float64) {
	c.cells = slices.Grow(c.cells, int(float64(len(c.cells))*(times-1)))
	for _, field := range c.fields {
		field.reserve(times)
	}
}

// add takes the value that starts at an offset of the text, and returns its length.
func (c *column) add(row int32, text []byte, start int) (length int) {
	var value singer.Value
	if c.isStruct && text[start] == '{' {
		value.Raw = text[start : start+c.addFields(row, text, start)]
	} else if value = singer.FirstValue(text[start:]); value.IsNull() {
		return len(value.Raw)
	} else {
		c.isStruct = false
	}
	c.seen.Add(value)
	c.cells, c.escaped = append(c.cells, cell{row, int32(start), int32(start + len(value.Raw))}), c.escaped || value.Escaped
	if !c.isStruct && c.byName != nil {
		c.fields, c.byName = nil, nil
	}
	return len(value.Raw)
}

func (c *column) addFields(row int32, text []byte, start int) (length int) {
	previous := c
	return singer.WalkObject(text[start:], func(name []byte, at int) int {
		if c.isStruct {
			field := c.find(name, previous)
			if field == nil {
				field = c.addField(string(name))
			}
			if c.isStruct, previous = !field.has(row) && len(c.fields) <= maxStructFields, field; c.isStruct {
				return field.add(row, text, start+at)
			}
		}
		return len(singer.FirstValue(text[start+at:]).Raw)
	})
}

// settle decides the column's type, and the types and order of its fields.
func (c *column) settle() {
	switch {
	case c.isStruct && len(c.fields) > 0:
		c.stored = table.Object
		order := append(c.declared.Properties().Names(), "_id")
		rank := func(field *column) uint { return uint(slices.Index(order, field.name)) } // the undeclared last
		slices.SortFunc(c.fields, func(a, b *column) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.name, b.name)) })
		for _, field := range c.fields {
			field.settle()
		}
	case c.declared == nil:
		c.stored = c.seen.Stored(nil)
	default:
		c.stored = c.seen.Stored(table.Parse(c.declared))
	}
}

// take removes and returns the cells of the rows before end.
func (c *column) take(end int) (taken []cell) {
	count, _ := slices.BinarySearchFunc(c.cells, end, func(at cell, end int) int { return int(at.row) - end })
	taken, c.cells = c.cells[:count], c.cells[count:]
	return taken
}

func (at cell) in(text []byte) []byte { return text[at.start:at.end] }

// integer returns a value of an integer or timestamp column.
func (c *column) integer(value []byte) (integer int64) {
	if c.stored == table.Integer {
		integer, _ = strconv.ParseInt(string(value), 10, 64)
	} else {
		integer, _ = c.seen.Timestamp(value[1 : len(value)-1])
	}
	return integer
}

func double(value []byte) float64 {
	number, _ := strconv.ParseFloat(string(value), 64)
	return number
}

// text returns a value of a string or JSON column.
func (c *column) text(value []byte) []byte {
	switch {
	case c.stored != table.String:
		return value
	case c.escaped && bytes.IndexByte(value, '\\') >= 0:
		return singer.Value{Raw: value, Escaped: true}.Text()
	}
	return value[1 : len(value)-1]
}
