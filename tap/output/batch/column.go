package batch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/table"
)

// maxStructFields is where an object is taken for a map, and kept as JSON.
const maxStructFields = 1000

// column collects one column's values for a file.
type column struct {
	name     string
	declared singer.Schema
	seen     table.Observed
	rows     []int32    // that have a value
	values   []string   // in JSON
	stored   table.Kind // once it is settled: Object for a struct, and Any for JSON

	// A struct has fields until it meets a value that they cannot hold.
	isStruct bool
	fields   []*column
	byName   map[string]*column
}

func (c *column) field(name string) *column {
	field := c.byName[name]
	if field == nil {
		field = &column{name: name}
		c.fields, c.byName[name] = append(c.fields, field), field
	}
	return field
}

func (c *column) add(row int32, value gjson.Result) {
	if value.Type == gjson.Null {
		return
	}
	c.seen.Add(value)
	c.rows, c.values = append(c.rows, row), append(c.values, value.Raw)
	if !c.isStruct {
		return
	}
	c.isStruct = c.seen.Kinds == table.Object
	for name, inner := range value.ForEach {
		field := c.field(name.Str)
		repeated := len(field.rows) > 0 && field.rows[len(field.rows)-1] == row
		if c.isStruct = c.isStruct && !repeated && len(c.fields) <= maxStructFields; !c.isStruct {
			break
		}
		field.add(row, inner)
	}
	if !c.isStruct {
		c.fields, c.byName = nil, nil
	}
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

// integer returns a value of an integer or timestamp column.
func (c *column) integer(value string) int64 {
	if c.stored == table.Integer {
		return gjson.Parse(value).Int()
	}
	moment, _ := c.seen.Timestamp(value[1 : len(value)-1])
	return moment
}

// text returns a value of a string or JSON column.
func (c *column) text(value string) string {
	if c.stored == table.String {
		return gjson.Parse(value).Str
	}
	return value
}

// present says which of the file's rows have a value.
func (c *column) present(rows int) []bool {
	present := make([]bool, rows)
	for _, row := range c.rows {
		present[row] = true
	}
	return present
}
