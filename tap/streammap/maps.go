// Package streammap runs the Meltano SDK's stream maps and flattening on
// records in JSON. Expressions are translated from Python to Starlark.
package streammap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// Settings are the SDK's, under their names there.
type Settings struct {
	StreamMaps   singer.Object   `json:"stream_maps"`
	MapConfig    json.RawMessage `json:"stream_map_config"`
	Flatten      bool            `json:"flattening_enabled"`
	MaxDepth     *int            `json:"flattening_max_depth"`
	MaxKeyLength int             `json:"flattening_max_key_length"`
	Separator    string          `json:"flattening_separator"`
}

// Maps are the checked settings.
type Maps struct {
	definitions []*definition
	dropOthers  bool
	config      json.RawMessage
	flattening  *flattening
}

// definition is one entry of stream_maps.
type definition struct {
	key        string
	text       json.RawMessage
	source     string // the name or glob that it applies to
	isCopy     bool
	drop       bool
	alias      string
	filter     *expression
	keys       []string // nil keeps the stream's
	dropOthers bool
	fields     []mappedField
}

type mappedField struct {
	name  string
	value *expression // nil removes the field
}

// isNull takes the string too, because Meltano drops nulls from settings.
func isNull(value gjson.Result) bool { return value.Type == gjson.Null || value.Str == "__NULL__" }

// Compile checks all that does not depend on a stream's schema.
func (s Settings) Compile() (*Maps, error) {
	m := &Maps{config: s.MapConfig}
	if s.Flatten && s.MaxDepth == nil {
		return nil, errors.New("flattening_enabled needs flattening_max_depth")
	} else if s.Flatten && *s.MaxDepth > 0 {
		m.flattening = &flattening{*s.MaxDepth, s.MaxKeyLength, s.Separator}
	}
	for _, entry := range s.StreamMaps {
		d, value := &definition{key: entry.Name, text: entry.Value, source: entry.Name}, gjson.ParseBytes(entry.Value)
		var err error
		switch {
		case entry.Name == "__else__" && isNull(value):
			m.dropOthers = true
			continue
		case strings.HasPrefix(entry.Name, "__"):
			err = errors.New("the only option at this level is __else__: __NULL__")
		case isNull(value):
			d.drop = true
		case value.IsObject():
			err = d.parse(singer.Members(entry.Value))
		default:
			err = errors.New("it must be an object, or __NULL__ to drop the stream")
		}
		if err != nil {
			return nil, fmt.Errorf("stream_maps.%s: %w", entry.Name, err)
		}
		m.definitions = append(m.definitions, d)
	}
	return m, nil
}

var options = []string{"__alias__", "__source__", "__filter__", "__key_properties__", "__else__"}

func (d *definition) parse(entries singer.Object) error {
	for _, entry := range entries {
		var err error
		switch value := gjson.ParseBytes(entry.Value); {
		case entry.Name == "__key_properties__":
			d.keys = []string{}
			if !isNull(value) {
				err = json.Unmarshal(entry.Value, (*singer.Names)(&d.keys))
			}
		case entry.Name == "__else__" && isNull(value):
			d.dropOthers = true
		case entry.Name == "__else__":
			err = errors.New("it must be __NULL__")
		case strings.HasPrefix(entry.Name, "__") && strings.HasSuffix(entry.Name, "__") && !slices.Contains(options, entry.Name):
			err = fmt.Errorf("there is no such option; the nearest is %s", spelling.Nearest(entry.Name, options))
		case isNull(value) && !slices.Contains(options, entry.Name):
			d.fields = append(d.fields, mappedField{name: entry.Name})
		case value.Type == gjson.Null:
		case value.Type != gjson.String:
			err = errors.New("it must be an expression in quotes, or __NULL__")
		case entry.Name == "__alias__":
			d.alias = value.Str
		case entry.Name == "__source__":
			d.source, d.isCopy = value.Str, true
		case entry.Name == "__filter__":
			d.filter, err = translate(value.Str)
		default:
			field := mappedField{name: entry.Name}
			field.value, err = translate(value.Str)
			d.fields = append(d.fields, field)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", entry.Name, err)
		}
	}
	return nil
}

// Flattens reports whether objects with declared properties become columns.
func (m *Maps) Flattens() bool { return m.flattening != nil }

// Flattening returns how many levels of objects become columns, and the name of such a column.
func (m *Maps) Flattening() (depth int, key func(path []string) string) {
	if m.flattening == nil {
		return 0, func(path []string) string { return path[0] }
	}
	return m.flattening.maxDepth, m.flattening.key
}

// Mention reports whether any map may read or set a column. With "", it reports whether there is any map.
func (m *Maps) Mention(column string) bool {
	return slices.ContainsFunc(m.definitions, func(d *definition) bool { return bytes.Contains(d.text, []byte(column)) })
}

// CheckNames refuses a map that matches none of the streams: a misspelt mask must not leak.
func (m *Maps) CheckNames(streams []string) error {
	for _, d := range m.definitions {
		if !slices.ContainsFunc(streams, func(name string) bool { return spelling.Glob(d.source, name) }) {
			return fmt.Errorf("stream_maps: %q matches no stream; the nearest is %q", d.source, spelling.Nearest(d.source, streams))
		}
	}
	return nil
}

// For returns what a stream becomes: none, one or several streams. A map may
// match its name or its id. As in the SDK, the last one that matches wins.
func (m *Maps) For(name, id string, schema singer.Schema, keys []string, fields Fields) ([]*Output, error) {
	chosen := []*definition{{drop: m.dropOthers}}
	for _, d := range m.definitions {
		switch {
		case !spelling.Glob(d.source, name) && !spelling.Glob(d.source, id):
		case d.isCopy:
			chosen = append(chosen, d)
		default:
			chosen[0] = d
		}
	}
	var outputs []*Output
	for _, d := range chosen {
		if d.drop {
			continue
		}
		output, err := m.newOutput(d, name, schema, keys, fields)
		if err != nil {
			return nil, fmt.Errorf("stream_maps.%s: %w", d.key, err)
		}
		if !fields.Flattened {
			err = output.flatten(m.flattening, schema)
		}
		if err != nil {
			return nil, fmt.Errorf("flattening %s: %w", name, err)
		}
		output.Recipe = m.recipe(d)
		outputs = append(outputs, output)
	}
	return outputs, nil
}

// recipe is the same for the same settings, whatever their order and spacing.
func (m *Maps) recipe(d *definition) string {
	var parts []string
	for _, entry := range singer.Members(d.text) {
		if value := gjson.ParseBytes(entry.Value); isNull(value) {
			parts = append(parts, entry.Name)
		} else {
			parts = append(parts, entry.Name+"="+strings.TrimSpace(fmt.Sprint(value.Value())))
		}
	}
	if bytes.Contains(d.text, []byte("config")) {
		parts = append(parts, fmt.Sprint("config=", gjson.ParseBytes(m.config).Value()))
	}
	if m.flattening != nil {
		parts = append(parts, fmt.Sprint("flattening=", *m.flattening))
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}
