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
	"tap-mongodb/tap/table"
)

type flattening struct {
	maxDepth, maxKeyLength int
	separator              string
}

// flatten expands the objects that declare properties. Other objects, and all
// arrays, become JSON text unless the output keeps them as JSON.
func (o *Output) flatten(f *flattening, source singer.Schema) error {
	o.flattening = f
	if f == nil {
		return nil
	}
	o.expanded = map[string]bool{}
	columns, mayMisfit := o.flatColumns(nil, o.Schema)
	// A source with an overflow has already put there what does not fit.
	if mayMisfit && source.Properties().Get(table.Overflow) == nil && columns.Get(table.Overflow) == nil {
		columns, o.overflows = append(columns, singer.Member{Name: f.key([]string{table.Overflow}), Value: table.String.Schema()}), true
	} else {
		o.overflows = source.Properties().Get(table.Overflow) != nil && o.Copies(table.Overflow)
	}
	o.flatTypes = map[string]*table.Type{}
	for _, column := range columns {
		if o.flatTypes[column.Name] != nil {
			return fmt.Errorf("two fields become the column %s; change flattening_separator or flattening_max_key_length", column.Name)
		}
		o.flatTypes[column.Name] = table.Parse(singer.Schema(column.Value))
	}
	for _, key := range o.Keys {
		if o.flatTypes[key] == nil {
			return fmt.Errorf("the key property %s would be renamed or expanded", key)
		}
	}
	o.Schema = o.Schema.WithProperties(columns)
	return nil
}

// flatColumns also reports whether a nested value could fail to fit.
func (o *Output) flatColumns(parents []string, schema singer.Schema) (columns singer.Object, mayMisfit bool) {
	for _, property := range schema.Properties() {
		path, declared := append(slices.Clone(parents), property.Name), singer.Schema(property.Value)
		key, isNested := o.flattening.key(path), len(parents) > 0
		switch {
		case declared.Allows("object") && declared.Sub("properties") != nil && len(parents) < o.flattening.maxDepth:
			inner, innerMayMisfit := o.flatColumns(path, declared)
			columns, mayMisfit, o.expanded[key] = append(columns, inner...), mayMisfit || innerMayMisfit || isNested, true
			continue
		case o.keepsJSON && !isNested:
		case declared.Allows("object") || declared.Allows("array") || declared.Types() == nil:
			property.Value = table.String.Schema()
		case isNested && !table.Parse(declared).TakesAnyText():
			mayMisfit = true
		}
		columns = append(columns, singer.Member{Name: key, Value: property.Value})
	}
	return columns, mayMisfit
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

// appendFlat appends a value's columns, and notes those that it does not fit.
func (m *Mapper) appendFlat(dst []byte, path []string, value string) []byte {
	key := m.flattening.key(path)
	declared := m.flatTypes[key]
	if value[0] == '{' && declared == nil && len(path) <= m.flattening.maxDepth {
		for name, inner := range gjson.Parse(value).ForEach {
			dst = m.appendFlat(dst, append(path, name.Str), inner.Raw)
		}
		return dst
	}
	written, fits := value, true
	if nests(value) && (!m.keepsJSON || declared == nil || !declared.Takes(table.Object|table.Array)) {
		written = string(gjson.AppendJSONString(nil, value))
	}
	if declared != nil {
		written, fits = conform(declared, written)
	} else if m.expanded[key] && m.overflows {
		fits = value == "null"
	}
	if !fits {
		written, m.misfits = "null", append(m.misfits, singer.Member{Name: key, Value: json.RawMessage(value)})
	}
	return append(append(gjson.AppendJSONString(append(dst, ','), key), ':'), written...)
}

// appendOverflow appends the source's overflow, if any, with the values that appendFlat noted.
func (m *Mapper) appendOverflow(dst []byte, spilt string) ([]byte, error) {
	switch {
	case !m.overflows && len(m.misfits) > 0:
		return dst, fmt.Errorf("stream map %s, %s: the value does not fit the column's type, and the map leaves no %s for it", m.Name, m.misfits[0].Name, table.Overflow)
	case !m.overflows:
		return dst, nil
	case len(m.misfits) > 0:
		spilt = string(append(singer.Members([]byte(spilt)), m.misfits...).JSON())
	}
	return m.appendFlat(dst, []string{table.Overflow}, spilt), nil
}

func nests(value string) bool { return value[0] == '{' || value[0] == '[' }
