package table

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// uncheckedFormats are those that a validator may check and the encoder does not.
var uncheckedFormats = []string{
	"duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6", "uri", "uri-reference", "iri", "iri-reference",
	"uri-template", "json-pointer", "relative-json-pointer", "regex",
}

// FieldSchema returns the schema that is emitted for a declared field. It keeps
// the keywords from which targets choose a column's type, and the encoder
// enforces those. It drops the other constraints, which MongoDB's values need
// not meet, and allows null, which a missing field and a delete need.
func FieldSchema(declared singer.Schema) json.RawMessage { return enforceable(declared, true) }

func enforceable(declared singer.Schema, nullable bool) json.RawMessage {
	types := knownTypes(declared)
	if types == nil {
		if choices := enforceableChoices(declared, nullable); choices != nil {
			return choices
		}
	} else if nullable && !slices.Contains(types, "null") {
		types = append(types, "null")
	}

	var kept singer.Object
	for _, keyword := range singer.Members(declared) {
		value, keep := declared.Keyword(gjson.Escape(keyword.Name)), false
		switch keyword.Value = json.RawMessage(value.Raw); keyword.Name {
		case "type":
			keyword.Value, keep = typeKeyword(types), types != nil
		case "format":
			keep = value.Type == gjson.String && slices.Contains(types, "string") && !slices.Contains(uncheckedFormats, value.Str)
		case "minimum", "maximum":
			keep = hasNarrowBounds(declared, types)
		case "properties":
			var properties singer.Object
			for _, property := range declared.Properties() {
				properties.Set(property.Name, enforceable(singer.Schema(property.Value), true))
			}
			keyword.Value, keep = properties.JSON(), value.IsObject()
		case "items":
			if value.Type == gjson.String {
				keyword.Value = singer.Object{{Name: "type", Value: keyword.Value}}.JSON()
			}
			keyword.Value, keep = enforceable(singer.Schema(keyword.Value), false), value.Type == gjson.JSON || value.Type == gjson.String
		case "additionalProperties":
			keep = value.Type == gjson.True
		case "title", "description", "contentEncoding", "contentMediaType":
			keep = value.Type == gjson.String
		default:
			keep = strings.HasPrefix(keyword.Name, "x-") && value.Exists()
		}
		if keep {
			kept.Set(keyword.Name, keyword.Value)
		}
	}
	return kept.JSON()
}

// knownTypes returns the declared types, or nil if they set no limit.
func knownTypes(declared singer.Schema) (types []string) {
	for _, name := range declared.Types() {
		if kindOfName[name] != 0 && !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	if len(declared.Types()) > 1 && slices.Equal(types, []string{"null"}) {
		return nil
	}
	return types
}

func typeKeyword(types []string) json.RawMessage {
	if len(types) == 1 {
		return singer.Quote(types[0])
	}
	list, _ := json.Marshal(types) // strings always marshal
	return list
}

// hasNarrowBounds reports whether the bounds give an integer column a smaller type than bigint.
func hasNarrowBounds(declared singer.Schema, types []string) bool {
	low, high := declared.Keyword("minimum"), declared.Keyword("maximum")
	return slices.Contains(types, "integer") && !slices.Contains(types, "number") && low.Type == gjson.Number && high.Type == gjson.Number &&
		math.MinInt32 <= low.Num && low.Num <= high.Num && high.Num <= math.MaxInt32
}

// enforceableChoices returns the schema for a declared anyOf or oneOf, or nil.
func enforceableChoices(declared singer.Schema, nullable bool) json.RawMessage {
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var choices []json.RawMessage
		for _, choice := range declared.Keyword(keyword).Array() {
			choices = append(choices, enforceable(singer.Schema(choice.Raw), false))
			nullable = nullable && !singer.Schema(choices[len(choices)-1]).Allows("null")
		}
		if choices == nil {
			continue
		}
		if nullable {
			choices = append(choices, json.RawMessage(`{"type":"null"}`))
		}
		var schema any = map[string]any{"anyOf": choices}
		if keyword == "oneOf" {
			// A value may match several choices. The keyword stays, since targets take a type from anyOf alone.
			schema = map[string][]any{"oneOf": {schema}}
		}
		text, _ := json.Marshal(schema) // its parts are valid JSON
		return text
	}
	return nil
}

// DocumentSchema returns the schema that is emitted for a declared document
// column, or nil if that cannot hold a document. A document is written whole, so
// its properties stay declared only for flattening, which checks each of them.
func DocumentSchema(declared singer.Schema, flattened bool) json.RawMessage {
	schema := singer.Schema(FieldSchema(declared))
	switch {
	case schema.Allows("object") && flattened:
		return json.RawMessage(schema)
	case schema.Allows("object"), schema.Types() == nil && !schema.Keyword("anyOf").Exists():
		return singer.Members(schema).Without("properties").Without("oneOf").JSON()
	}
	return nil
}

// EnvelopeSchema returns the schema that is emitted for a declared namespace or
// cluster_time, or nil if that cannot hold the column's values.
func EnvelopeSchema(name string, declared singer.Schema) json.RawMessage {
	// No checked format admits the sample's text, so what takes it takes any.
	sample := gjson.Get(`{"namespace": {"database": "x", "collection": "x"}, "cluster_time": "1970-01-01T00:00:00+00:00"}`, name)
	if schema := FieldSchema(declared); Parse(singer.Schema(schema)).Admits(sample) {
		return schema
	}
	return nil
}

// DeclaredColumns returns a column for each declared field or, as far as depth
// allows, for each of its declared properties. key names a nested one.
func DeclaredColumns(fields singer.Object, depth int, key func(path []string) string) Columns {
	return declaredIn(nil, fields, depth, key)
}

func declaredIn(parents []string, fields singer.Object, depth int, key func([]string) string) (columns Columns) {
	for _, field := range fields {
		path, declared := append(slices.Clip(parents), field.Name), singer.Schema(field.Value)
		if declared.Allows("object") && declared.Sub("properties") != nil && len(path) <= depth {
			columns = append(columns, declaredIn(path, declared.Properties(), depth, key)...)
		} else {
			columns = append(columns, Column{Name: key(path), Path: path, Declared: declared})
		}
	}
	return columns
}

// offerKeyword marks a column in a catalog as inferred. Meltano's schema extra
// replaces a column's whole schema, so one that the user declares lacks it.
const offerKeyword = "x-inferred-from"

// Offer returns inferred columns as a catalog lists them.
func (cs Columns) Offer() singer.Object {
	properties := cs.Properties()
	for i, c := range cs {
		path, _ := json.Marshal(c.Path) // strings always marshal
		properties[i].Value = append(singer.Members(properties[i].Value), singer.Member{Name: offerKeyword, Value: path}).JSON()
	}
	return properties
}

// Offered returns the inferred column that a catalog's property stands for, or false if it is declared.
func Offered(property singer.Member) (Column, bool) {
	c := Column{Name: property.Name, Kind: Parse(singer.Schema(property.Value)).NonNull()}
	for _, part := range singer.Schema(property.Value).Keyword(offerKeyword).Array() {
		c.Path = append(c.Path, part.Str)
	}
	return c, c.Path != nil && c.Kind.Name() != ""
}
