package table

import (
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// The dates that a DateTime column takes, the years 1 to 9999, in epoch milliseconds.
const (
	FirstDate = -62135596800000
	LastDate  = 253402300799999
)

// KindOf returns the kind of a value's plain JSON.
func KindOf(value bson.RawValue) Kind {
	switch value.Type {
	case bson.TypeNull, bson.TypeUndefined:
		return Null
	case bson.TypeBoolean:
		return Boolean
	case bson.TypeInt32, bson.TypeInt64:
		return Integer
	case bson.TypeDouble:
		if number := value.Double(); !math.IsNaN(number) && !math.IsInf(number, 0) {
			return Number
		}
	case bson.TypeDateTime:
		if milliseconds := value.DateTime(); milliseconds >= FirstDate && milliseconds <= LastDate {
			return DateTime
		}
	case bson.TypeArray:
		return Array
	case bson.TypeEmbeddedDocument, bson.TypeTimestamp, bson.TypeRegex, bson.TypeMinKey, bson.TypeMaxKey,
		bson.TypeDBPointer, bson.TypeCodeWithScope:
		return Object
	}
	return String
}

// Writer turns BSON values into JSON.
type Writer interface {
	KindOf(value bson.RawValue) Kind
	JSON(value bson.RawValue) []byte
}

// Fits returns the kinds of inferred column that hold a value unchanged. Some
// targets store a number as a double, so a large int64 fits only an integer.
func Fits(w Writer, value bson.RawValue) Kind {
	switch value.Type {
	case bson.TypeString:
		return String
	case bson.TypeInt32:
		return Integer | Number
	case bson.TypeInt64:
		if number := value.Int64(); number >= -1<<53 && number <= 1<<53 {
			return Integer | Number
		}
	case bson.TypeDouble:
		if number := value.Double(); number == math.Trunc(number) && math.Abs(number) < 1<<63 {
			return Integer | Number
		}
	case bson.TypeDecimal128:
		if decimal := value.Decimal128(); !decimal.IsNaN() && decimal.IsInf() == 0 {
			return Number | Decimal
		}
	}
	return w.KindOf(value)
}

// Accepts reports whether the writer's JSON for a value is valid in the column.
// It has the value written only where the kind does not tell.
func (t *Type) Accepts(w Writer, value bson.RawValue) bool {
	if t.Choices != nil {
		return slices.ContainsFunc(t.Choices, func(choice *Type) bool { return choice.Accepts(w, value) })
	}
	written := w.KindOf(value)
	switch written {
	case Integer:
		if t.bounded && !t.InBounds(gjson.ParseBytes(w.JSON(value)).Num) {
			return false
		}
		written |= Number
	case Object:
		if value.Type != bson.TypeEmbeddedDocument && t.declaresWrapper() {
			return false
		}
	case DateTime:
		written |= String
	}
	if !t.Takes(written) || (t.Format != "" && t.Kinds&written == String && !t.fitsFormat(gjson.ParseBytes(w.JSON(value)).Str)) {
		return false
	}
	if (value.Type == bson.TypeArray && t.items != nil) || (value.Type == bson.TypeEmbeddedDocument && len(t.properties) > 0) {
		for name, inner := range raw.Fields(value.Value) {
			declared := t.items
			if value.Type != bson.TypeArray {
				declared = t.properties[string(name)]
			}
			if declared != nil && !declared.Accepts(w, inner) {
				return false
			}
		}
	}
	return true
}

// declaresWrapper reports whether a property could apply to Extended JSON such as {"$date": ...}.
func (t *Type) declaresWrapper() bool {
	for name := range t.properties {
		if strings.HasPrefix(name, "$") {
			return true
		}
	}
	return false
}
