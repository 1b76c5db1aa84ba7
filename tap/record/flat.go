package record

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
)

// OverflowColumn holds, in the flat layout, the values that have no column to go to.
const OverflowColumn = "_overflow"

// IsEnvelope reports whether a column name is the tap's or a target's own, and
// so cannot stand for a field in the flat layout.
func IsEnvelope(name string) bool {
	switch name {
	case "replication_key", "object_id", "document", OverflowColumn, "operation_type", "cluster_time", "namespace":
		return true
	}
	return strings.HasPrefix(name, "_sdc_")
}

// jsonTypes is a set of JSON Schema types.
type jsonTypes uint8

const (
	typeNull jsonTypes = 1 << iota
	typeBoolean
	typeInteger
	typeNumber
	typeDateTime
	typeString
	typeObject
	typeArray
	anyType = 1<<iota - 1
)

var typeNames = map[string]jsonTypes{
	"null": typeNull, "boolean": typeBoolean, "integer": typeInteger, "number": typeNumber,
	"string": typeString, "object": typeObject, "array": typeArray,
}

// columnType is what a declared field accepts.
type columnType struct {
	types      jsonTypes
	format     string // of its strings, which targets parse if it is date, time or uuid
	properties map[string]*columnType
	items      *columnType
}

func parseColumnType(schema singer.Schema) *columnType {
	column := &columnType{format: schema.Keyword("format").Str}
	for _, name := range schema.Types() {
		column.types |= typeNames[name]
	}
	if column.types&typeString != 0 && column.format == "date-time" {
		column.types = column.types&^typeString | typeDateTime
	}
	for _, choice := range slices.Concat(schema.Keyword("anyOf").Array(), schema.Keyword("oneOf").Array()) {
		column.types |= parseColumnType(singer.Schema(choice.Raw)).types
	}
	if column.types == 0 {
		column.types = anyType
	}
	for _, property := range schema.Properties() {
		if column.properties == nil {
			column.properties = map[string]*columnType{}
		}
		column.properties[property.Name] = parseColumnType(singer.Schema(property.Value))
	}
	if items := schema.Sub("items"); items != nil {
		column.items = parseColumnType(items)
	}
	return column
}

// naturalType is the type of a value's plain JSON, with a date that a target
// can parse told apart from other strings.
func naturalType(value bson.RawValue) jsonTypes {
	switch value.Type {
	case bson.TypeNull, bson.TypeUndefined:
		return typeNull
	case bson.TypeBoolean:
		return typeBoolean
	case bson.TypeInt32, bson.TypeInt64:
		return typeInteger
	case bson.TypeDouble:
		if isFinite(value.Double()) {
			return typeNumber
		}
	case bson.TypeDateTime:
		if milliseconds := value.DateTime(); milliseconds >= firstDate && milliseconds <= lastDate {
			return typeDateTime
		}
	case bson.TypeArray:
		return typeArray
	case bson.TypeEmbeddedDocument, bson.TypeTimestamp, bson.TypeRegex, bson.TypeMinKey, bson.TypeMaxKey,
		bson.TypeDBPointer, bson.TypeCodeWithScope:
		return typeObject
	}
	return typeString
}

// typeOf is the type of the JSON that the writer gives the value.
func (w *jsonWriter) typeOf(value bson.RawValue) jsonTypes {
	natural := naturalType(value)
	switch {
	case w.Mode == Plain && w.Dates == DatesMilliseconds && value.Type == bson.TypeDateTime:
		return typeInteger
	case w.Mode == Plain, natural == typeArray, natural == typeBoolean, value.Type == bson.TypeNull, value.Type == bson.TypeString:
		return natural
	case w.Mode == Relaxed && natural&(typeInteger|typeNumber) != 0:
		return natural
	}
	return typeObject
}

// accepts reports whether the writer's JSON for the value is valid in the column.
func (c *columnType) accepts(w *jsonWriter, value bson.RawValue) bool {
	written := w.typeOf(value)
	switch written {
	case typeInteger:
		written |= typeNumber
	case typeDateTime:
		written |= typeString
	}
	if c.types&written == 0 || (c.format != "" && c.types&written == typeString && !c.fitsFormat(w.value(nil, value))) {
		return false
	}
	if (value.Type == bson.TypeArray && c.items != nil) || (value.Type == bson.TypeEmbeddedDocument && c.properties != nil) {
		for name, inner := range raw.Fields(value.Value) {
			declared := c.items
			if value.Type != bson.TypeArray {
				declared = c.properties[string(name)]
			}
			if declared != nil && !declared.accepts(w, inner) {
				return false
			}
		}
	}
	return true
}

func (c *columnType) fitsFormat(quoted []byte) bool {
	var err error
	switch text := quoted[1 : len(quoted)-1]; c.format {
	case "date":
		_, err = time.Parse(time.DateOnly, string(text))
	case "time":
		_, err = time.Parse(time.TimeOnly, string(text))
	case "uuid":
		return hasShape(bytes.ToLower(text), uuidShape)
	}
	return err == nil
}

// Nullable returns a declared field's schema with null allowed, which a missing
// field, a delete and a value that does not fit all need.
func Nullable(schema singer.Schema) singer.Schema {
	keywords := singer.Members(schema)
	if types := schema.Types(); types != nil && !schema.Allows("null") {
		list, _ := json.Marshal(append(types, "null"))
		keywords.Set("type", list)
	}
	return singer.Schema(keywords.JSON())
}

// cell appends the value for its column, or returns false if it does not fit.
// Columns of a scalar type take plain JSON in every json_mode.
func (e *Encoder) cell(dst []byte, column *columnType, value bson.RawValue) ([]byte, bool) {
	w := &e.plain
	if column.types&(typeObject|typeArray) != 0 {
		w = &e.json
	}
	switch natural := naturalType(value); {
	case natural == typeNull:
		return append(dst, "null"...), true
	case column.accepts(w, value):
		return w.value(dst, value), true
	case column.types&typeDateTime != 0 && natural == typeDateTime:
		return appendDate(dst, value.DateTime()), true
	case column.format == "date" && natural == typeDateTime:
		return append(value.Time().UTC().AppendFormat(append(dst, '"'), time.DateOnly), '"'), true
	case column.types&typeInteger != 0 && natural == typeNumber:
		if number := value.Double(); number == math.Trunc(number) && math.Abs(number) < 1<<53 {
			return appendExactNumber(dst, value), true
		}
	case column.types&typeNumber != 0 && value.Type == bson.TypeDecimal128:
		if decimal := value.Decimal128(); !decimal.IsNaN() && decimal.IsInf() == 0 {
			return appendDecimal(dst, value), true
		}
	case column.types&typeString != 0 && column.format == "" && natural == typeObject && value.Type != bson.TypeEmbeddedDocument:
		return w.text(dst, e.plain.value(nil, value)), true
	}
	return dst, false
}

// sortFields puts each of a document's fields into its slot, or the overflow.
func (e *Encoder) sortFields(document bson.Raw) {
	clear(e.slots)
	e.overflow = append(e.overflow[:0], 0, 0, 0, 0)
	position := 0
	for name, value := range raw.Fields(document) {
		// Documents mostly repeat the last one's order, which saves the lookup.
		if position == len(e.lastOrder) {
			e.lastOrder = append(e.lastOrder, 0)
		}
		slot := e.lastOrder[position]
		declared := e.columns[slot].field != nil && e.columns[slot].name == string(name)
		if !declared {
			slot, declared = e.slotOf[string(name)]
			e.lastOrder[position] = slot
		}
		position++
		switch {
		case declared && e.slots[slot].IsZero():
			e.slots[slot] = value
		case declared, e.KeepUndeclared && string(name) != "_id", e.KeepClashing && e.clashes(string(name)):
			e.spill(name, value)
		}
	}
}

func (e *Encoder) spill(name []byte, value bson.RawValue) {
	e.overflow = append(raw.AppendName(e.overflow, value.Type, name), value.Value...)
}

func (f *Format) clashes(name string) bool {
	return IsEnvelope(name) || slices.Contains(f.EventFields, name)
}
