package streammap

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"tap-mongodb/singer"
	"tap-mongodb/singer/spelling"
	"tap-mongodb/tap/table"
)

// deletedAt marks a delete. It outlives __else__, or deletes would look like live rows.
const deletedAt = "_sdc_deleted_at"

// Output is one stream as it is emitted.
type Output struct {
	Name   string
	Schema singer.Schema
	Keys   []string
	// Replaced are the source's columns that the map removes or overwrites.
	Replaced []string
	// Removed are the columns that it would have, if the map did not remove or overwrite their fields.
	Removed singer.Object
	// Retired is the members, each after a comma, that empty the table's other columns.
	Retired []byte
	// Recipe is the settings that make its records from the source's, or "" if there are none.
	Recipe string

	unchanged  bool
	keepsJSON  bool
	hidden     [][]string     // the fields that the overflow must not give away
	slotOf     map[string]int // of each column of the source
	fields     []fieldSlots
	filter     *program
	columns    []outputColumn
	flattening *flattening
	flatTypes  map[string]*table.Type
	expanded   map[string]bool // the objects that flattening replaces with their properties
	overflows  bool            // flattening may put values in the overflow column
}

type outputColumn struct {
	name     string
	key      []byte // "name":
	slot     int    // if it is copied
	value    *program
	isKey    bool
	declared *table.Type
	// hides are the paths inside its value that the map removes or overwrites.
	hides [][]string
}

func (m *Maps) newOutput(d *definition, name string, schema singer.Schema, keys []string, fields Fields) (o *Output, err error) {
	o = &Output{Name: name, Schema: schema, Keys: keys, keepsJSON: fields.KeepsJSON}
	o.unchanged = d.filter == nil && d.fields == nil && !d.dropOthers && fields.Wholes == nil
	if d.isCopy {
		o.Name = d.key
	} else if d.alias != "" {
		if o.Name, err = evaluateAlias(d.alias, name); err != nil {
			return nil, fmt.Errorf("__alias__: %w", err)
		}
	}
	if d.keys != nil {
		o.Keys = d.keys
	}
	if o.unchanged && d.keys == nil && m.flattening == nil {
		return o, nil
	}

	source := schema.Properties()
	o.slotOf = map[string]int{}
	for i, column := range source {
		o.slotOf[column.Name] = i
	}
	o.findSiblings(source, fields)
	names := scope{slotOf: o.slotOf, constants: starlark.StringDict{
		"config": parseJSON(string(singer.Members(m.config).JSON())), "__stream_name__": starlark.String(o.Name), "__original_stream_name__": starlark.String(name),
	}}
	if d.filter != nil {
		if o.filter, err = d.filter.bind(names, ""); err != nil {
			return nil, fmt.Errorf("__filter__: %w", err)
		}
	}

	columns := slices.DeleteFunc(slices.Clone(source), func(column singer.Member) bool {
		return d.dropOthers && !slices.Contains(o.Keys, column.Name) && column.Name != deletedAt
	})
	programs := map[string]*program{}
	for _, field := range d.fields {
		if path := fields.Paths[field.name]; path != nil {
			o.hidden = append(o.hidden, path)
		} else {
			o.hidden = append(o.hidden, []string{field.name})
		}
		if _, exists := o.slotOf[field.name]; exists {
			o.Replaced = append(o.Replaced, field.name)
		}
		if field.value == nil {
			if _, exists := o.slotOf[field.name]; !exists && !spelling.IsGlob(d.source) && !strings.HasPrefix(field.name, "_sdc_") {
				// Someone who removes a field means it not to be loaded.
				return nil, fmt.Errorf("%s is not a column, so removing it would do nothing; the columns are %s", field.name, strings.Join(source.Names(), ", "))
			}
			columns = columns.Without(field.name)
			continue
		}
		if programs[field.name], err = field.value.bind(names, field.name); err != nil {
			return nil, fmt.Errorf("%s: %w", field.name, err)
		}
		columns.Set(field.name, field.value.resultSchema(columns.Get(field.name), schema))
	}
	columns = o.settleFields(columns, source, programs, fields)
	for _, key := range o.Keys {
		if columns.Get(key) == nil {
			return nil, fmt.Errorf("the key property %s is not among its columns; keep it, or set __key_properties__", key)
		}
	}

	o.Schema = schema.WithProperties(columns)
	for _, column := range columns {
		o.columns = append(o.columns, outputColumn{
			name: column.Name, key: append(singer.Quote(column.Name), ':'), slot: o.slotOf[column.Name], value: programs[column.Name],
			isKey: slices.Contains(o.Keys, column.Name), declared: table.Parse(singer.Schema(column.Value)),
		})
		for _, hidden := range o.hidden {
			if path := fields.Paths[column.Name]; column.Name == table.Overflow || (path != nil && len(hidden) > len(path) && table.HasPrefix(hidden, path)) {
				o.columns[len(o.columns)-1].hides = append(o.columns[len(o.columns)-1].hides, hidden[len(path):])
			}
		}
	}
	return o, nil
}

// Retire adds columns that every record empties.
func (o *Output) Retire(columns singer.Object) {
	for _, column := range columns {
		o.Retired = fmt.Appendf(o.Retired, ",%s:null", singer.Quote(column.Name))
	}
	if columns != nil {
		o.Schema = o.Schema.WithProperties(append(o.Schema.Properties(), columns...))
	}
}

// Copies reports whether a column of the source passes through the map as it is.
func (o *Output) Copies(name string) bool {
	return o.columns == nil || slices.ContainsFunc(o.columns, func(c outputColumn) bool { return c.name == name && c.value == nil })
}

// Unsteady returns the computed columns that may differ each time that a document is
// mapped, and whether the filter is free of that. varies tells which of the source's columns do.
func (o *Output) Unsteady(varies func(column string) bool) (columns []string, filterIsSteady bool) {
	isSteady := func(p *program) bool {
		if p == nil {
			return true
		}
		for name, slot := range o.slotOf {
			if varies(name) && (slices.Contains(p.slots, slot) || (slices.Contains(p.slots, wholeRecord) && p.mayRead(name))) {
				return false
			}
		}
		return !p.isRandom
	}
	for _, column := range o.Schema.Properties().Names() {
		if slices.ContainsFunc(o.columns, func(c outputColumn) bool {
			return (c.name == column || (o.flattening != nil && strings.HasPrefix(column, c.name+o.flattening.separator))) && !isSteady(c.value)
		}) {
			columns = append(columns, column)
		}
	}
	return columns, isSteady(o.filter)
}

// evaluateAlias takes an alias literally unless it is an expression over the stream's name.
func evaluateAlias(alias, name string) (string, error) {
	if !strings.Contains(alias, "__stream_name__") && !strings.ContainsAny(alias, `'"`) {
		return alias, nil
	}
	parsed, err := translate(alias)
	if err != nil {
		return "", err
	}
	bound, err := parsed.bind(scope{constants: starlark.StringDict{"__stream_name__": starlark.String(name)}}, "")
	if err != nil {
		return "", err
	}
	value, err := newEvaluator(0).run(bound)
	if text, ok := starlark.AsString(value); ok && text != "" {
		return text, nil
	}
	return "", fmt.Errorf("it gives no name (%w)", err)
}

// resultSchema guesses an expression's type from its text, as the SDK does.
// Where that tells nothing, the column is a string, and values become their JSON text.
func (e *expression) resultSchema(existing json.RawMessage, source singer.Schema) json.RawMessage {
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.text, prefix) })
	}
	switch {
	case e.text == "record" || e.text == "_":
		return json.RawMessage(source)
	case starts("float("):
		return table.Number.Schema()
	case starts("int("):
		return table.Integer.Schema()
	case starts("bool("):
		return table.Boolean.Schema()
	case starts("str(", "md5(", "sha256(", "uuid4(", "json.dumps("), starts("'") && strings.HasSuffix(e.text, "'"):
		return table.String.Schema()
	case starts("datetime.date.") || strings.HasSuffix(e.text, ".date()"):
		return json.RawMessage(`{"type":["string","null"],"format":"date"}`)
	case starts("datetime.datetime.") && !strings.Contains(e.text, ".strftime(") && !strings.Contains(e.text, ".timestamp(") && strings.HasSuffix(e.text, ")"):
		return table.DateTime.Schema()
	case existing != nil:
		return existing
	case source.Properties().Get(e.text) != nil:
		return source.Properties().Get(e.text)
	case starts("{") && !picksAnItem(e.tree):
		return table.Object.Schema()
	case starts("[") && strings.HasSuffix(e.text, "]") && !picksAnItem(e.tree):
		return table.Array.Schema()
	}
	return table.String.Schema()
}

// picksAnItem reports whether an expression ends in a lookup, as {'a': 1}[key] does.
func picksAnItem(node syntax.Expr) bool {
	switch n := node.(type) {
	case *syntax.ParenExpr:
		return picksAnItem(n.X)
	case *syntax.CondExpr:
		return picksAnItem(n.True)
	case *syntax.BinaryExpr:
		return picksAnItem(n.X)
	case *syntax.IndexExpr, *syntax.DotExpr, *syntax.CallExpr:
		return true
	}
	return false
}
