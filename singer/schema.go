package singer

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/xeipuuv/gojsonschema"
)

// Schema is the text of a JSON Schema.
type Schema []byte

// ObjectSchema returns the schema of an object with these properties.
func ObjectSchema(properties Object) Schema {
	return Schema(Object{{"type", Quote("object")}, {"properties", properties.JSON()}}.JSON())
}

// Keyword returns the value of one of the schema's keywords.
func (s Schema) Keyword(name string) gjson.Result { return gjson.GetBytes(s, name) }

// Sub returns the schema under a keyword such as "items", or nil.
func (s Schema) Sub(keyword string) Schema {
	if sub := s.Keyword(keyword); sub.IsObject() {
		return Schema(sub.Raw)
	}
	return nil
}

// Properties returns the declared properties in order.
func (s Schema) Properties() Object { return Members(s.Sub("properties")) }

// WithProperties returns a copy that declares these properties instead.
func (s Schema) WithProperties(properties Object) Schema {
	keywords := Members(s)
	keywords.Set("properties", properties.JSON())
	return Schema(keywords.JSON())
}

// Types returns the names under "type", which is one name or a list.
func (s Schema) Types() []string {
	var types []string
	for _, name := range s.Keyword("type").Array() {
		types = append(types, name.Str)
	}
	return types
}

// Allows reports whether "type" names this type.
func (s Schema) Allows(jsonType string) bool { return slices.Contains(s.Types(), jsonType) }

// MarshalJSON implements json.Marshaler.
func (s Schema) MarshalJSON() ([]byte, error) { return json.RawMessage(s).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Schema) UnmarshalJSON(text []byte) error {
	*s = slices.Clone(text)
	return nil
}

// Validator compiles one of the program's own schemas. The errors of the
// returned function name fields, never their values.
func (s Schema) Validator() func(document []byte) error {
	compiled, err := gojsonschema.NewSchema(gojsonschema.NewBytesLoader(s))
	if err != nil {
		panic(err)
	}
	return func(document []byte) error {
		result, err := compiled.Validate(gojsonschema.NewBytesLoader(document))
		if err != nil || result.Valid() {
			return err
		}
		var problems []string
		for _, problem := range result.Errors() {
			text := strings.TrimPrefix(problem.Description(), problem.Field()+" ")
			if problem.Field() != gojsonschema.STRING_CONTEXT_ROOT {
				text = problem.Field() + ": " + text
			}
			problems = append(problems, text)
		}
		slices.Sort(problems)
		return errors.New(strings.Join(problems, "; "))
	}
}
