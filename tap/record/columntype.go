package record

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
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

// columnType is what a field accepts, under a schema from FieldSchema.
type columnType struct {
	types            jsonTypes
	format           string // of its strings, which targets parse if it is date, time or uuid
	properties       map[string]*columnType
	items            *columnType
	choices          []*columnType // of anyOf or oneOf
	bounded          bool
	minimum, maximum float64
}

func parseColumnType(schema singer.Schema) *columnType {
	column := &columnType{format: schema.Keyword("format").Str}
	if minimum := schema.Keyword("minimum"); minimum.Exists() {
		column.bounded, column.minimum, column.maximum = true, minimum.Num, schema.Keyword("maximum").Num
	}
	for _, name := range schema.Types() {
		column.types |= typeNames[name]
	}
	if column.types&typeString != 0 && column.format == "date-time" {
		column.types = column.types&^typeString | typeDateTime
	}
	for _, choice := range slices.Concat(schema.Keyword("anyOf").Array(), schema.Keyword("oneOf").Array()) {
		parsed := parseColumnType(singer.Schema(choice.Raw))
		column.choices, column.types = append(column.choices, parsed), column.types|parsed.types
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
	if c.choices != nil {
		return slices.ContainsFunc(c.choices, func(choice *columnType) bool { return choice.accepts(w, value) })
	}
	written := w.typeOf(value)
	switch written {
	case typeInteger:
		if c.bounded && !c.inBounds(gjson.ParseBytes(w.value(nil, value)).Num) {
			return false
		}
		written |= typeNumber
	case typeObject:
		if value.Type != bson.TypeEmbeddedDocument && c.declaresWrapper() {
			return false
		}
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

func (c *columnType) inBounds(number float64) bool {
	return !c.bounded || (number >= c.minimum && number <= c.maximum)
}

// declaresWrapper reports whether a property could apply to Extended JSON such as {"$date": ...}.
func (c *columnType) declaresWrapper() bool {
	for name := range c.properties {
		if strings.HasPrefix(name, "$") {
			return true
		}
	}
	return false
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
