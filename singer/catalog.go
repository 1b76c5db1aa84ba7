package singer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Catalog lists the streams that a tap offers, and the user's choices for each.
type Catalog struct {
	Streams []*Entry `json:"streams"`
}

// Entry describes one stream.
type Entry struct {
	ID                string     `json:"tap_stream_id"`
	Stream            string     `json:"stream,omitempty"`
	Table             string     `json:"table_name,omitempty"`
	Database          string     `json:"database_name,omitempty"`
	IsView            bool       `json:"is_view,omitempty"`
	ReplicationMethod string     `json:"replication_method,omitempty"`
	ReplicationKey    string     `json:"replication_key,omitempty"`
	KeyProperties     Names      `json:"key_properties"`
	Schema            Schema     `json:"schema"`
	Metadata          []Metadata `json:"metadata"`
}

// Metadata holds the choices for a stream (an empty breadcrumb) or a property.
type Metadata struct {
	Breadcrumb []string `json:"breadcrumb"`
	Choices    Choices  `json:"metadata"`
}

// Choices are the metadata keys that decide what a tap does.
type Choices struct {
	Inclusion            string `json:"inclusion,omitempty"`
	Selected             *Flag  `json:"selected,omitempty"`
	SelectedByDefault    *Flag  `json:"selected-by-default,omitempty"`
	ReplicationMethod    string `json:"replication-method,omitempty"`
	ReplicationKey       string `json:"replication-key,omitempty"`
	ValidReplicationKeys Names  `json:"valid-replication-keys,omitempty"`
	KeyProperties        Names  `json:"key-properties,omitempty"`
	TableKeyProperties   Names  `json:"table-key-properties,omitempty"`
}

// Names is a list that may be written as a single name.
type Names []string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]string)(n))
}

// Flag is a boolean that may be written in quotes.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(text []byte) error {
	if word := strings.ToLower(strings.Trim(string(text), `" `)); word == "true" || word == "false" {
		text = []byte(word)
	}
	return json.Unmarshal(text, (*bool)(f))
}

// ReadCatalog reads a --catalog file.
func ReadCatalog(path string) (*Catalog, error) {
	var catalog *Catalog
	text, err := ReadText(path)
	if err == nil {
		catalog, err = ParseCatalog(text)
	}
	if err != nil {
		return nil, fmt.Errorf("catalog %s: %w; mend it, or make a new one with --discover", path, err)
	}
	return catalog, nil
}

// ParseCatalog parses the text of a catalog.
func ParseCatalog(text []byte) (*Catalog, error) {
	var catalog Catalog
	if err := DecodeJSON(text, &catalog); err != nil {
		return nil, err
	}
	if catalog.Streams == nil {
		return nil, errors.New(`it has no "streams" list`)
	}
	seen := map[string]bool{}
	for i, entry := range catalog.Streams {
		if entry == nil || cmp.Or(entry.ID, entry.Stream) == "" {
			return nil, fmt.Errorf("stream %d has no tap_stream_id", i+1)
		}
		if entry.ID = cmp.Or(entry.ID, entry.Stream); seen[entry.ID] {
			return nil, fmt.Errorf("stream %q is listed twice", entry.ID)
		}
		seen[entry.ID] = true
	}
	return &catalog, nil
}

// Write prints the catalog indented, because Meltano fails on a discovery line over 64 KiB.
func (c *Catalog) Write(out io.Writer) error { return WriteIndented(out, c) }

// Root returns the choices for the stream as a whole.
func (e *Entry) Root() Choices {
	for _, metadata := range e.Metadata {
		if len(metadata.Breadcrumb) == 0 {
			return metadata.Choices
		}
	}
	return Choices{}
}

// Selected reports whether the stream is to be synced.
func (e *Entry) Selected() bool {
	return len(e.Metadata) == 0 || e.Root().selected(false)
}

// Method returns the user's replication method, or "" if there is no choice.
func (e *Entry) Method() string {
	return cmp.Or(e.ReplicationMethod, e.Root().ReplicationMethod)
}

// Keys returns the primary key, or nil if the entry names none.
func (e *Entry) Keys() []string {
	root := e.Root()
	for _, keys := range []Names{root.KeyProperties, e.KeyProperties, root.TableKeyProperties} {
		if keys != nil {
			return keys
		}
	}
	return nil
}

// Deselected returns the path of each property that is switched off.
func (e *Entry) Deselected() [][]string {
	var paths [][]string
	for _, metadata := range e.Metadata {
		if metadata.Choices.selected(true) {
			continue
		}
		var path []string
		for crumbs := metadata.Breadcrumb; len(crumbs) > 0; crumbs = crumbs[1:] {
			if crumbs[0] == "properties" && len(crumbs) > 1 {
				crumbs = crumbs[1:]
				path = append(path, crumbs[0])
			}
		}
		if path != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func (c Choices) selected(inherited bool) bool {
	switch {
	case c.Inclusion == "unsupported":
		return false
	case c.Inclusion == "automatic":
		return true
	case c.Selected != nil:
		return bool(*c.Selected)
	case c.SelectedByDefault != nil:
		return bool(*c.SelectedByDefault)
	}
	return inherited
}

// WithoutPath returns the properties less the one at path, at any depth.
func WithoutPath(properties Object, path []string) Object {
	parent := Schema(properties.Get(path[0]))
	if len(path) == 1 {
		return properties.Without(path[0])
	}
	if parent.Sub("properties") == nil {
		return properties
	}
	properties = slices.Clone(properties)
	properties.Set(path[0], json.RawMessage(parent.WithProperties(WithoutPath(parent.Properties(), path[1:]))))
	return properties
}
