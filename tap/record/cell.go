package record

import (
	"math"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/table"
)

// KindOf implements table.Writer.
func (w *jsonWriter) KindOf(value bson.RawValue) table.Kind {
	natural := table.KindOf(value)
	switch {
	case w.Mode == Plain && w.Dates == DatesMilliseconds && value.Type == bson.TypeDateTime:
		return table.Integer
	case w.Mode == Plain, natural == table.Array, natural == table.Boolean, value.Type == bson.TypeNull, value.Type == bson.TypeString:
		return natural
	case w.Mode == Relaxed && natural&(table.Integer|table.Number) != 0:
		return natural
	}
	return table.Object
}

// JSON implements table.Writer.
func (w *jsonWriter) JSON(value bson.RawValue) []byte { return w.value(nil, value) }

// PlainWriter returns the writer of a column with a scalar type.
func (v Values) PlainWriter() table.Writer { return &jsonWriter{Values: Values{Dates: v.Dates}} }

// cell appends the value for its column, or returns false if it does not fit.
// Columns of a scalar type take plain JSON in every json_mode.
func (e *Encoder) cell(dst []byte, column *table.Type, value bson.RawValue) ([]byte, bool) {
	w := &e.plain
	if column.Takes(table.Object | table.Array) {
		w = &e.json
	}
	switch natural := table.KindOf(value); {
	case natural == table.Null:
		return append(dst, "null"...), true
	case column.Accepts(w, value):
		return w.value(dst, value), true
	case column.Choices != nil:
		for _, choice := range column.Choices {
			if converted, fits := e.cell(dst, choice, value); fits {
				return converted, true
			}
		}
	case column.Takes(table.DateTime) && natural == table.DateTime:
		return appendDate(dst, value.DateTime()), true
	case column.Format == "date" && natural == table.DateTime:
		return append(value.Time().UTC().AppendFormat(append(dst, '"'), time.DateOnly), '"'), true
	case column.Takes(table.Integer) && natural == table.Number:
		if number := value.Double(); number == math.Trunc(number) && math.Abs(number) < 1<<63 && column.InBounds(number) {
			return appendExactNumber(dst, value), true
		}
	case column.Takes(table.Number) && value.Type == bson.TypeDecimal128:
		if decimal := value.Decimal128(); !decimal.IsNaN() && decimal.IsInf() == 0 {
			return appendDecimal(dst, value), true
		}
	case column.Takes(table.String) && column.Format == "" && natural == table.Object && value.Type != bson.TypeEmbeddedDocument:
		return w.text(dst, e.plain.value(nil, value)), true
	}
	return dst, false
}

// inferredCell appends a value that fits its column's kind.
func (e *Encoder) inferredCell(dst []byte, kind table.Kind, value bson.RawValue) []byte {
	switch {
	case kind&(table.Object|table.Array) != 0:
		return e.json.value(dst, value)
	case kind == table.Number && value.Type == bson.TypeDecimal128:
		return appendDecimal(dst, value)
	case kind == table.Integer && value.Type == bson.TypeDouble:
		return strconv.AppendInt(dst, int64(value.Double()), 10)
	}
	return e.plain.value(dst, value)
}
