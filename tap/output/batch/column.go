package batch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// maxStructFields is where an object is taken for a map, and kept as JSON.
const maxStructFields = 1000

// kinds is a set of the kinds of JSON value that a column has held.
type kinds uint16

const (
	kindBoolean    kinds = 1 << iota
	kindInteger          // that a float64 holds too
	kindBigInteger       // that only an int64 holds
	kindFloat
	kindDate
	kindText
	kindObject
	kindOther
)

// columnType is how a column is stored, in Arrow and Parquet alike.
type columnType int

const (
	typeJSON columnType = iota
	typeStruct
	typeBoolean
	typeInteger
	typeFloat
	typeTimestamp
	typeString
)

// column collects one column's values for a file. Its type is decided
// only at the end, so whatever came fits: JSON takes any mix.
type column struct {
	name     string
	declared singer.Schema
	micros   bool // its dates are finer than milliseconds
	seen     kinds
	rows     []int32    // that have a value
	values   []string   // in JSON
	stored   columnType // once it is settled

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
	c.seen |= c.kindOf(value)
	c.rows, c.values = append(c.rows, row), append(c.values, value.Raw)
	if !c.isStruct {
		return
	}
	c.isStruct = c.seen == kindObject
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

func (c *column) kindOf(value gjson.Result) kinds {
	switch {
	case value.IsBool():
		return kindBoolean
	case value.IsObject():
		return kindObject
	case value.Type == gjson.String:
		if _, ok := c.timestamp(value.Str); ok {
			return kindDate
		}
		return kindText
	case value.Type != gjson.Number:
		return kindOther
	}
	if !strings.ContainsAny(value.Raw, ".eE") {
		if integer, err := strconv.ParseInt(value.Raw, 10, 64); err == nil && integer > -1<<53 && integer < 1<<53 {
			return kindInteger
		} else if err == nil {
			return kindBigInteger
		}
	}
	if (len(value.Raw) <= 15 && !strings.Contains(value.Raw, "E")) || digits(value.Raw) == digits(strconv.FormatFloat(value.Num, 'e', -1, 64)) {
		return kindFloat
	}
	return kindOther
}

// digits returns a number's significant digits.
func digits(number string) string {
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// timestamp reads a date only in the form that gives the same text back.
func (c *column) timestamp(text string) (int64, bool) {
	const whole = len("2006-01-02T15:04:05+00:00")
	if (len(text) != whole && len(text) != len(singer.TimeLayout)) || !strings.HasSuffix(text, "+00:00") {
		return 0, false
	}
	moment, err := time.Parse(time.RFC3339, text[:len(text)-len("+00:00")]+"Z")
	if c.micros {
		return moment.UnixMicro(), err == nil
	}
	return moment.UnixMilli(), err == nil && moment.Year() > 0 && moment.Nanosecond()%1e6 == 0 && (len(text) == whole) == (moment.Nanosecond() == 0)
}

// settle decides the column's type, and the types and order of its fields.
func (c *column) settle() {
	declared := slices.DeleteFunc(c.declared.Types(), func(name string) bool { return name == "null" })
	isDate := c.declared.Keyword("format").Str == "date-time"
	// An undeclared column takes the first type that holds its values.
	fits := func(jsonType string, allowed kinds) bool {
		return c.seen&^allowed == 0 && (slices.Equal(declared, []string{jsonType}) || (c.declared == nil && c.seen != 0))
	}
	switch {
	case c.isStruct && len(c.fields) > 0:
		c.stored = typeStruct
		order := append(c.declared.Properties().Names(), "_id")
		rank := func(field *column) uint { return uint(slices.Index(order, field.name)) } // the undeclared last
		slices.SortFunc(c.fields, func(a, b *column) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.name, b.name)) })
		for _, field := range c.fields {
			field.settle()
		}
	case fits("boolean", kindBoolean):
		c.stored = typeBoolean
	case fits("integer", kindInteger|kindBigInteger):
		c.stored = typeInteger
	case fits("number", kindFloat) || (c.declared != nil && fits("number", kindInteger|kindFloat)):
		c.stored = typeFloat
	case fits("string", kindDate) && (isDate || c.declared == nil):
		c.stored = typeTimestamp
	case fits("string", kindDate|kindText) || (c.declared == nil && c.seen == 0):
		c.stored = typeString
	}
}

// integer returns a value of an integer or timestamp column.
func (c *column) integer(value string) int64 {
	if c.stored == typeInteger {
		return gjson.Parse(value).Int()
	}
	moment, _ := c.timestamp(value[1 : len(value)-1])
	return moment
}

// text returns a value of a string or JSON column.
func (c *column) text(value string) string {
	if c.stored == typeString {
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
