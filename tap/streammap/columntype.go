package streammap

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// columnType is the JSON that a column's schema admits. It knows the keywords
// from which targets choose a type; a source's schema must have no other constraints.
type columnType struct {
	types            []string // nil admits any
	format           string
	minimum, maximum gjson.Result
	properties       map[string]*columnType
	items            *columnType
	choices          []*columnType
}

func parseColumnType(schema singer.Schema) *columnType {
	c := &columnType{
		types: schema.Types(), format: schema.Keyword("format").Str, minimum: schema.Keyword("minimum"), maximum: schema.Keyword("maximum"),
		properties: map[string]*columnType{},
	}
	for _, property := range schema.Properties() {
		c.properties[property.Name] = parseColumnType(singer.Schema(property.Value))
	}
	if items := schema.Sub("items"); items != nil {
		c.items = parseColumnType(items)
	}
	for _, choice := range slices.Concat(schema.Keyword("anyOf").Array(), schema.Keyword("oneOf").Array()) {
		c.choices = append(c.choices, parseColumnType(singer.Schema(choice.Raw)))
	}
	return c
}

func (c *columnType) allows(jsonType string) bool {
	return c.types == nil || slices.Contains(c.types, jsonType)
}

// takesAnyText reports whether every value can be written in the column, as text.
func (c *columnType) takesAnyText() bool {
	return c.choices == nil && c.allows("string") && c.fitsFormat("")
}

// conform returns the value in a form that the column admits, or false if it has none.
func (c *columnType) conform(value string) (string, bool) {
	if value[0] == '"' && c.takesAnyText() {
		return value, true
	}
	parsed := gjson.Parse(value)
	switch {
	case c.admits(parsed):
		return value, true
	case c.takesAnyText():
		return string(gjson.AppendJSONString(nil, value)), true
	case c.format == "date-time":
		// Some targets drop an offset instead of applying it.
		moment, err := parseDate(parsed.Str)
		return `"` + isoText(moment.UTC()) + `"`, err == nil && c.fitsFormat(isoText(moment.UTC()))
	}
	for _, choice := range c.choices {
		if converted, fits := choice.conform(value); fits {
			return converted, true
		}
	}
	return "", false
}

func (c *columnType) admits(value gjson.Result) bool {
	switch {
	case c.choices != nil:
		return slices.ContainsFunc(c.choices, func(choice *columnType) bool { return choice.admits(value) })
	case value.Type == gjson.Null:
		return c.allows("null")
	case value.IsBool():
		return c.allows("boolean")
	case value.Type == gjson.String:
		return c.allows("string") && c.fitsFormat(value.Str)
	case value.Type == gjson.Number:
		return (c.allows("number") || (c.allows("integer") && value.Num == math.Trunc(value.Num))) &&
			(!c.minimum.Exists() || value.Num >= c.minimum.Num) && (!c.maximum.Exists() || value.Num <= c.maximum.Num)
	case value.IsArray():
		return c.allows("array") && (c.items == nil || !slices.ContainsFunc(value.Array(), func(item gjson.Result) bool { return !c.items.admits(item) }))
	}
	for name, inner := range value.ForEach {
		if declared := c.properties[name.Str]; declared != nil && !declared.admits(inner) {
			return false
		}
	}
	return c.allows("object")
}

var uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

func (c *columnType) fitsFormat(text string) bool {
	var err error
	switch c.format {
	case "date-time":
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
