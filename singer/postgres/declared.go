package postgres

import (
	"slices"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// declaredType returns the type of a new column for a property. It is the type
// that target-postgres gives it, so that either loader can fill the other's tables.
func declaredType(property singer.Schema, decodeHex bool) sqlType {
	for _, schema := range alternatives(property) {
		if t, found := typeOfSchema(schema, decodeHex); found {
			return t
		}
	}
	return textType
}

// alternatives returns a schema and the members of its anyOf.
func alternatives(property singer.Schema) []singer.Schema {
	schemas := []singer.Schema{property}
	for _, alternative := range property.Keyword("anyOf").Array() {
		schemas = append(schemas, singer.Schema(alternative.Raw))
	}
	return schemas
}

var (
	namedTypes  = map[string]sqlType{"smallint": smallintType, "integer": integerType, "bigint": bigintType, "pgvector": {name: "vector"}}
	formatTypes = map[string]sqlType{"date-time": timestampType, "date": dateType, "time": timeType, "uuid": uuidType}
)

func typeOfSchema(schema singer.Schema, decodeHex bool) (t sqlType, found bool) {
	if t, found = namedTypes[schema.Keyword("x-sql-datatype").Str]; found {
		return t, true
	}
	types := slices.DeleteFunc(schema.Types(), func(name string) bool { return name == "null" })
	if len(types) == 1 {
		switch types[0] {
		case "string":
			return stringType(schema, decodeHex), true
		case "integer":
			return boundedInteger(schema.Keyword("minimum"), schema.Keyword("maximum")), true
		case "array":
			return arrayType(schema.Keyword("items")), true
		}
	}
	return widestOf(types)
}

// widestOf returns the type for a union of JSON types.
func widestOf(types []string) (t sqlType, found bool) {
	switch has := func(name string) bool { return slices.Contains(types, name) }; {
	case has("object"), has("array"):
		return jsonbType, true
	case has("string"):
		return textType, true
	case has("number"):
		return numericType, true
	case has("integer"):
		return bigintType, true
	case has("boolean"):
		return booleanType, true
	}
	return textType, false
}

func stringType(schema singer.Schema, decodeHex bool) sqlType {
	format, precision := schema.Keyword("format").Str, schema.Keyword("precision").Int()
	switch t, found := formatTypes[format]; {
	case found:
		return t
	case format == "x-singer.decimal" && precision > 0:
		return limitedNumeric(int(precision), int(schema.Keyword("scale").Int()))
	case format == "x-singer.decimal":
		return numericType
	case decodeHex && schema.Keyword("contentEncoding").Str == "base16":
		return byteaType
	}
	return textType
}

func boundedInteger(minimum, maximum gjson.Result) sqlType {
	switch within := func(limit float64) bool { return minimum.Num >= -limit && maximum.Num < limit }; {
	case minimum.Type != gjson.Number || maximum.Type != gjson.Number:
	case within(1 << 15):
		return smallintType
	case within(1 << 31):
		return integerType
	}
	return bigintType
}

func arrayType(items gjson.Result) sqlType {
	var element sqlType
	switch {
	case items.Type == gjson.String:
		element, _ = widestOf([]string{items.Str})
	case items.IsObject() && items.Get("type").Exists():
		element, _ = widestOf(singer.Schema(items.Raw).Types())
	case items.IsObject(), items.IsArray():
		element = jsonbType
	default:
		return jsonbType
	}
	return arrayOf(element)
}

// permits reports whether a property's schema admits a value. It looks at types
// and at the formats that decide a column's type, and at nothing else.
func permits(property singer.Schema, value singer.Value, decodeHex bool) bool {
	schemas := alternatives(property)
	if len(schemas) == 1 && property.Types() == nil {
		return true
	}
	if property.Types() == nil {
		return slices.ContainsFunc(schemas[1:], func(schema singer.Schema) bool { return permits(schema, value, decodeHex) })
	}
	switch value.Type() {
	case "number":
		return property.Allows("number") || property.Allows("integer")
	case "string":
		t, _ := typeOfSchema(property, decodeHex)
		return property.Allows("string") && t.holds(value, t.kind)
	case "array":
		for element := range value.Elements {
			if items := property.Sub("items"); items != nil && !element.IsNull() && !permits(items, element, decodeHex) {
				return false
			}
		}
	}
	return property.Allows(value.Type())
}
