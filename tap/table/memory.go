package table

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
)

// MaxNew bounds the sightings that wait in a bookmark.
const MaxNew = 1000

// Memory is what a bookmark remembers of a stream's tables. A target cannot drop
// a column or change its type, and it empties only those that a SCHEMA lists.
type Memory struct {
	// Inferred are all the columns that were ever inferred.
	Inferred Columns `json:"inferred"`
	// Basis is a digest of the settings under which the documents were last surveyed.
	Basis string `json:"basis"`
	// JSONText says that objects and arrays are text columns, as format 1 made them under flattening.
	JSONText bool `json:"json_text"`

	// Tables are by emitted name. It is nil in a bookmark of format 1.
	Tables map[string]Remembered `json:"tables"`
	// Size is the number of their columns. There are more once Meltano has merged in a state from before a full refresh.
	Size int `json:"size"`

	// New is what has gone to the overflow for want of a column, and the other two bound those rows' _ids, if they can.
	New        []Sighting `json:"new"`
	NewFrom    raw.Key    `json:"new_from"`
	NewThrough raw.Key    `json:"new_through"`
}

// UnmarshalJSON refuses a sighting that could not have been made.
func (s *Sighting) UnmarshalJSON(text []byte) error {
	type plain Sighting
	err := json.Unmarshal(text, (*plain)(s))
	if err == nil && (len(s.Path) == 0 || s.kind().Name() == "") {
		return errors.New("one of its new fields has no path, or no known type")
	}
	return err
}

// WithNew returns the memory after more has overflowed in the rows of some _ids.
func (m Memory) WithNew(sightings []Sighting, ids raw.Range) Memory {
	if len(m.New) > 0 {
		ids = ids.Spanning(raw.Range{From: m.NewFrom, Through: m.NewThrough})
	}
	m.NewFrom, m.NewThrough = ids.From, ids.Through
	for _, sighting := range sightings {
		if len(m.New) < MaxNew && !slices.ContainsFunc(m.New, sighting.Equal) {
			m.New = append(slices.Clip(m.New), sighting)
		}
	}
	return m
}

// Remembered are the columns of one table that can hold a document's values. Each
// has its kind's name, or else its schema, after a minus sign if it is retired.
type Remembered map[string]string

const retiredMark = "-"

// Type returns a column's type, or nil if the table has no such column.
func (r Remembered) Type(name string) *Type {
	if _, exists := r[name]; !exists {
		return nil
	}
	return Parse(singer.Schema(r.schema(name)))
}

func (r Remembered) schema(name string) json.RawMessage {
	text := strings.TrimPrefix(r[name], retiredMark)
	if kind := kindNamed(text); kind != 0 || !json.Valid([]byte(text)) {
		return kind.Schema()
	}
	return json.RawMessage(text)
}

func describe(schema json.RawMessage) string {
	if kind := Parse(singer.Schema(schema)).NonNull(); string(kind.Schema()) == string(schema) {
		return kind.Name()
	}
	return string(schema)
}

// holdsNoValues reports whether a column is about the row, and not from its document.
func holdsNoValues(name string) bool {
	return (IsEnvelope(name) && name != "document" && name != Overflow) || strings.HasPrefix(name, "namespace_")
}

// Change is how a table's columns differ from those that it is remembered with.
type Change struct {
	After Remembered
	// Retired are all the columns that the records no longer fill.
	Retired singer.Object
	// Added and NewlyRetired are names.
	Added, NewlyRetired []string
}

// Change takes the columns that the records fill now, and those that they would
// fill but for a mask. Such a column may be in the table though no state says so.
func (r Remembered) Change(filled, masked singer.Object) Change {
	c := Change{After: Remembered{}}
	for _, column := range masked {
		c.After[column.Name] = retiredMark + describe(column.Value)
	}
	for name, kept := range r {
		c.After[name] = retiredMark + strings.TrimPrefix(kept, retiredMark)
	}
	for _, column := range filled {
		if !holdsNoValues(column.Name) {
			c.After[column.Name] = describe(column.Value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.After)) {
		isRetired, wasFilled := strings.HasPrefix(c.After[name], retiredMark), r[name] != "" && !strings.HasPrefix(r[name], retiredMark)
		switch {
		case isRetired && wasFilled:
			c.NewlyRetired = append(c.NewlyRetired, name)
		case !isRetired && !wasFilled:
			c.Added = append(c.Added, name)
		}
		if isRetired && filled.Get(name) == nil {
			c.Retired = append(c.Retired, singer.Member{Name: name, Value: c.After.schema(name)})
		}
	}
	return c
}
