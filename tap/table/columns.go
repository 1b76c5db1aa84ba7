package table

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tap-mongodb/singer"
)

const (
	// MaxFields keeps a row within a Postgres page, where each value may take 24 bytes.
	MaxFields = 320
	// MaxColumns counts siblings too, which are null in most rows.
	MaxColumns = 2 * MaxFields
	// MaxKeys is how many fields of one nested object get columns.
	MaxKeys = 100
)

// Column is where the flat layout puts a field's values. An inferred one takes
// one kind of them, and keeps its name and kind for life.
type Column struct {
	Name string
	Path []string
	Kind Kind
	// Declared is the user's schema for it, or nil if it is inferred.
	Declared singer.Schema
}

// Schema returns the column's part of a SCHEMA message.
func (c Column) Schema() json.RawMessage {
	if c.Declared != nil {
		return json.RawMessage(c.Declared)
	}
	return c.Kind.Schema()
}

// Field returns the path as people write it.
func (c Column) Field() string { return strings.Join(c.Path, ".") }

// HasPrefix reports whether a path is another one, or lies inside it.
func HasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// Columns are a stream's, in order. Of those for one field, the first that holds a value takes it.
type Columns []Column

// Sorted has _id first and the rest by name, which puts a column before its siblings.
func (cs Columns) Sorted() Columns {
	key := func(c Column) string { return strings.TrimPrefix(c.Name, "_id") }
	return slices.SortedFunc(slices.Values(cs), func(a, b Column) int { return cmp.Or(strings.Compare(key(a), key(b)), strings.Compare(a.Name, b.Name)) })
}

// Named returns the column of a name, or false.
func (cs Columns) Named(name string) (Column, bool) {
	if i := slices.IndexFunc(cs, func(c Column) bool { return c.Name == name }); i >= 0 {
		return cs[i], true
	}
	return Column{}, false
}

// Where returns the columns that pass a test.
func (cs Columns) Where(test func(Column) bool) Columns {
	return slices.DeleteFunc(slices.Clone(cs), func(c Column) bool { return !test(c) })
}

// Properties returns the columns as a schema lists them.
func (cs Columns) Properties() (properties singer.Object) {
	for _, c := range cs {
		properties = append(properties, singer.Member{Name: c.Name, Value: c.Schema()})
	}
	return properties
}

// MarshalJSON gives each name its kind, and then its path unless that is the name.
// It is an object so that Meltano, which merges states after a full refresh, keeps the old columns too.
func (cs Columns) MarshalJSON() ([]byte, error) {
	byName := map[string][]string{}
	for _, c := range cs {
		if byName[c.Name] = []string{c.Kind.Name()}; !slices.Equal(c.Path, []string{c.Name}) {
			byName[c.Name] = append(byName[c.Name], c.Path...)
		}
	}
	return json.Marshal(byName)
}

// UnmarshalJSON implements json.Unmarshaler.
func (cs *Columns) UnmarshalJSON(text []byte) error {
	var byName map[string][]string
	if err := json.Unmarshal(text, &byName); err != nil {
		return err
	}
	*cs = nil
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		words := byName[name]
		if len(words) == 0 || kindNamed(words[0]) == 0 {
			return fmt.Errorf("its column %q has no known type", name)
		}
		if len(words) == 1 {
			words = append(words, name)
		}
		*cs = append(*cs, Column{Name: name, Path: words[1:], Kind: kindNamed(words[0])})
	}
	return nil
}
