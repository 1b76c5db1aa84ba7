package record

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
)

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
