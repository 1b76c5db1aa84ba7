// Package table is the one model of a stream's columns and their types. It says
// which columns the tap adds, what a declared type takes, which columns a survey
// of documents earns, what a bookmark remembers of them, how a columnar file
// stores a column, and which views read a table's JSON.
package table

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"tap-mongodb/singer"
)

// Kind is a kind of JSON value, or a set of them.
type Kind uint16

// The kinds. A DateTime is a string that a target reads as a timestamp.
const (
	Null Kind = 1 << iota
	Boolean
	Integer
	Number
	DateTime
	String
	Object
	Array
	// Decimal is a text column of Decimal128s, which only tables from state format 1 have.
	Decimal
	Any = Decimal - 1
)

// columnKinds are those that an inferred column can have, as its siblings' names and the state call them.
var columnKinds = map[Kind]string{
	Boolean: "boolean", Integer: "integer", Number: "number", DateTime: "timestamp", String: "text", Object: "object", Array: "array", Decimal: "decimal",
}

// Name returns the word for one kind of column.
func (k Kind) Name() string { return columnKinds[k] }

func kindNamed(name string) Kind {
	for kind, its := range columnKinds {
		if its == name {
			return kind
		}
	}
	return 0
}

var kindOfName = map[string]Kind{
	"null": Null, "boolean": Boolean, "integer": Integer, "number": Number, "string": String, "object": Object, "array": Array,
}

// Schema declares a column of one kind, or null.
func (k Kind) Schema() json.RawMessage {
	for name, kind := range kindOfName {
		if kind == k || (kind == String && k == Decimal) {
			return fmt.Appendf(nil, `{"type":[%q,"null"]}`, name)
		}
	}
	return json.RawMessage(`{"type":["string","null"],"format":"date-time"}`)
}

// Type is what a column takes. It has the keywords from which targets choose a
// column's type, and FieldSchema leaves a schema no other constraints.
type Type struct {
	Kinds Kind
	// Format is that of its strings, which targets parse if it is date, time or uuid.
	Format string
	// Choices are those of anyOf or oneOf.
	Choices []*Type

	properties       map[string]*Type
	items            *Type
	bounded          bool
	minimum, maximum float64
}

// Parse reads a column's schema.
func Parse(schema singer.Schema) *Type {
	t := &Type{Format: schema.Keyword("format").Str, properties: map[string]*Type{}}
	if minimum := schema.Keyword("minimum"); minimum.Exists() {
		t.bounded, t.minimum, t.maximum = true, minimum.Num, schema.Keyword("maximum").Num
	}
	for _, name := range schema.Types() {
		t.Kinds |= kindOfName[name]
	}
	if t.Takes(String) && t.Format == "date-time" {
		t.Kinds = t.Kinds&^String | DateTime
	}
	for _, choice := range slices.Concat(schema.Keyword("anyOf").Array(), schema.Keyword("oneOf").Array()) {
		parsed := Parse(singer.Schema(choice.Raw))
		t.Choices, t.Kinds = append(t.Choices, parsed), t.Kinds|parsed.Kinds
	}
	if t.Kinds == 0 {
		t.Kinds = Any
	}
	for _, property := range schema.Properties() {
		t.properties[property.Name] = Parse(singer.Schema(property.Value))
	}
	if items := schema.Sub("items"); items != nil {
		t.items = Parse(items)
	}
	return t
}

// Takes reports whether the type has any of these kinds.
func (t *Type) Takes(kinds Kind) bool { return t.Kinds&kinds != 0 }

// NonNull returns the kinds of its values other than null.
func (t *Type) NonNull() Kind { return t.Kinds &^ Null }

// TakesAnyText reports whether every value can be written in the column, as text.
func (t *Type) TakesAnyText() bool { return t.Choices == nil && t.Takes(String) && t.fitsFormat("") }

// InBounds reports whether a number is within the type's minimum and maximum.
func (t *Type) InBounds(number float64) bool {
	return !t.bounded || (number >= t.minimum && number <= t.maximum)
}

// String is the same for two types that take the same values in the same form.
func (t *Type) String() string {
	parts := []string{fmt.Sprint(t.Kinds, t.Format, t.minimum, t.maximum, t.Choices)}
	if t.items != nil {
		parts = append(parts, "items:"+t.items.String())
	}
	for name, property := range t.properties {
		parts = append(parts, fmt.Sprintf("%q:%s", name, property))
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, ",") + "}"
}

var uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

func (t *Type) fitsFormat(text string) bool {
	var err error
	switch t.Format {
	case "date-time":
		// Some targets drop an offset instead of applying it.
		_, err = time.Parse(time.RFC3339, text)
		return err == nil && (strings.HasSuffix(text, "+00:00") || strings.HasSuffix(text, "Z"))
	case "date":
		_, err = time.Parse(time.DateOnly, text)
	case "time":
		_, err = time.Parse(time.TimeOnly, text)
	case "uuid":
		return uuidText.MatchString(text)
	}
	return err == nil
}
