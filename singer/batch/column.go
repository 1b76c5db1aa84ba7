package batch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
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

// column collects one column's values for a file. Its Arrow type is decided
// only at the end, so whatever came fits: JSON takes any mix.
type column struct {
	name     string
	declared singer.Schema
	unit     arrow.TimeUnit
	seen     kinds
	rows     []int32  // that have a value
	values   []string // in JSON

	// A struct has fields until it meets a value that they cannot hold.
	isStruct bool
	fields   []*column
	byName   map[string]*column
}

func (c *column) field(name string) *column {
	field := c.byName[name]
	if field == nil {
		field = &column{name: name, unit: arrow.Millisecond}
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
func (c *column) timestamp(text string) (arrow.Timestamp, bool) {
	const whole = len("2006-01-02T15:04:05+00:00")
	if (len(text) != whole && len(text) != len(singer.TimeLayout)) || !strings.HasSuffix(text, "+00:00") {
		return 0, false
	}
	moment, err := time.Parse(time.RFC3339, text[:len(text)-len("+00:00")]+"Z")
	if c.unit == arrow.Microsecond {
		return arrow.Timestamp(moment.UnixMicro()), err == nil
	}
	return arrow.Timestamp(moment.UnixMilli()), err == nil && moment.Year() > 0 && moment.Nanosecond()%1e6 == 0 && (len(text) == whole) == (moment.Nanosecond() == 0)
}

func (c *column) arrowType() arrow.DataType {
	if c.isStruct && len(c.fields) > 0 {
		order := append(c.declared.Properties().Names(), "_id")
		rank := func(field *column) uint { return uint(slices.Index(order, field.name)) } // the undeclared last
		slices.SortFunc(c.fields, func(a, b *column) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.name, b.name)) })
		return arrow.StructOf(arrowFields(c.fields)...)
	}
	declared := slices.DeleteFunc(c.declared.Types(), func(name string) bool { return name == "null" })
	isDate := c.declared.Keyword("format").Str == "date-time"
	// An undeclared column takes the first type that holds its values.
	fits := func(jsonType string, allowed kinds) bool {
		return c.seen&^allowed == 0 && (slices.Equal(declared, []string{jsonType}) || (c.declared == nil && c.seen != 0))
	}
	switch {
	case fits("boolean", kindBoolean):
		return arrow.FixedWidthTypes.Boolean
	case fits("integer", kindInteger|kindBigInteger):
		return arrow.PrimitiveTypes.Int64
	case fits("number", kindFloat) || (c.declared != nil && fits("number", kindInteger|kindFloat)):
		return arrow.PrimitiveTypes.Float64
	case fits("string", kindDate) && (isDate || c.declared == nil):
		return &arrow.TimestampType{Unit: c.unit, TimeZone: "UTC"}
	case fits("string", kindDate|kindText) || (c.declared == nil && c.seen == 0):
		return arrow.BinaryTypes.String
	}
	jsonType, _ := extensions.NewJSONType(arrow.BinaryTypes.String) // which is a valid storage type
	return jsonType
}

func arrowFields(columns []*column) []arrow.Field {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.name, Type: c.arrowType(), Nullable: true}
	}
	return fields
}

// fill appends the column's values, and nulls between them, to a builder of its type.
func (c *column) fill(builder array.Builder, rows int) {
	builder.Reserve(rows)
	var appendValue func(text string)
	switch b := builder.(type) {
	case *array.StructBuilder:
		valid := make([]bool, rows)
		for _, row := range c.rows {
			valid[row] = true
		}
		b.AppendValues(valid)
		for i, field := range c.fields {
			field.fill(b.FieldBuilder(i), rows)
		}
		return
	case *array.BooleanBuilder:
		appendValue = func(text string) { b.Append(text == "true") }
	case *array.Int64Builder:
		appendValue = func(text string) { b.Append(gjson.Parse(text).Int()) }
	case *array.Float64Builder:
		appendValue = func(text string) { b.Append(gjson.Parse(text).Num) }
	case *array.TimestampBuilder:
		appendValue = func(text string) {
			moment, _ := c.timestamp(text[1 : len(text)-1])
			b.Append(moment)
		}
	case *array.StringBuilder:
		b.ReserveData(c.size())
		appendValue = func(text string) { b.Append(gjson.Parse(text).Str) }
	case *array.ExtensionBuilder:
		storage := b.StorageBuilder().(*array.StringBuilder)
		storage.ReserveData(c.size())
		appendValue = storage.Append
	}
	for i, row := range c.rows {
		builder.AppendNulls(int(row) - builder.Len())
		appendValue(c.values[i])
	}
	builder.AppendNulls(rows - builder.Len())
}

func (c *column) size() (bytes int) {
	for _, value := range c.values {
		bytes += len(value)
	}
	return bytes
}
