package streammap

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

type flattening struct {
	maxDepth, maxKeyLength int
	separator              string
}

// flatten expands the objects that declare properties. Other objects, and all
// arrays, become JSON text.
func (o *Output) flatten(f *flattening) error {
	o.flattening = f
	if f == nil {
		return nil
	}
	columns := f.columns(nil, o.Schema)
	o.flatNames = map[string]bool{}
	for _, column := range columns {
		if o.flatNames[column.Name] {
			return fmt.Errorf("two fields become the column %s; change flattening_separator or flattening_max_key_length", column.Name)
		}
		o.flatNames[column.Name] = true
	}
	for _, key := range o.Keys {
		if !o.flatNames[key] {
			return fmt.Errorf("the key property %s would be renamed or expanded", key)
		}
	}
	o.Schema = o.Schema.WithProperties(columns)
	return nil
}

func (f *flattening) columns(parents []string, schema singer.Schema) (columns singer.Object) {
	for _, property := range schema.Properties() {
		path, declared := append(slices.Clone(parents), property.Name), singer.Schema(property.Value)
		switch {
		case declared.Allows("object") && declared.Sub("properties") != nil && len(parents) < f.maxDepth:
			columns = append(columns, f.columns(path, declared)...)
			continue
		case declared.Allows("object") || declared.Allows("array") || declared.Types() == nil:
			types := slices.DeleteFunc(declared.Types(), func(name string) bool { return name == "object" || name == "array" || name == "string" })
			if declared.Types() == nil {
				types = []string{"number", "boolean", "null"}
			}
			property.Value, _ = json.Marshal(map[string][]string{"type": append([]string{"string"}, types...)})
		}
		columns = append(columns, singer.Member{Name: f.key(path), Value: property.Value})
	}
	return columns
}

// key joins a path, and abbreviates it from the left while it is too long.
func (f *flattening) key(path []string) string {
	key := strings.Join(path, f.separator)
	for i := 0; i < len(path) && utf8.RuneCountInString(key) >= f.maxKeyLength; i++ {
		path = slices.Clone(path)
		path[i] = abbreviate(path[i])
		key = strings.Join(path, f.separator)
	}
	return key
}

// abbreviate gives the initials of a name's words, or else its first three letters.
func abbreviate(name string) string {
	letters := []rune(name)
	var initials []rune
	for i := 0; i < len(letters); i++ {
		letter := letters[i]
		if letter == '_' && i > 0 && i+1 < len(letters) {
			i++
			letter = unicode.ToUpper(letters[i])
		} else if i == 0 {
			letter = unicode.ToUpper(letter)
		}
		if letter < 'a' || letter > 'z' {
			initials = append(initials, letter)
		}
	}
	if len(initials) < 2 {
		initials = letters[:min(3, len(letters))]
	}
	return strings.ToLower(string(initials))
}

func (o *Output) appendFlat(dst []byte, path []string, value string) []byte {
	key := o.flattening.key(path)
	if value[0] == '{' && !o.flatNames[key] && len(path) <= o.flattening.maxDepth {
		for name, inner := range gjson.Parse(value).ForEach {
			dst = o.appendFlat(dst, append(path, name.Str), inner.Raw)
		}
		return dst
	}
	dst = append(gjson.AppendJSONString(append(dst, ','), key), ':')
	if value[0] == '{' || value[0] == '[' {
		return gjson.AppendJSONString(dst, value)
	}
	return append(dst, value...)
}
