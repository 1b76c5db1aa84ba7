package table

import (
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// viewDepth is how many levels of objects and arrays the views reach into.
const viewDepth = 8

// NewViewSurvey returns a survey that looks into arrays too, at documents as prepare leaves them.
func NewViewSurvey(w Writer, prepare func(bson.Raw) bson.Raw) *Survey {
	s := NewSurvey(w, viewDepth)
	s.arrays, s.prepare = true, prepare
	return s
}

// JSONColumn is a table's column that holds a field's objects or arrays or, with no path, the whole document.
type JSONColumn struct {
	Name string
	Path []string
	// IsText says that the column has JSON as text.
	IsText bool
}

// ViewMaker writes PostgreSQL views, with no schema in their names. No value makes one fail.
type ViewMaker struct {
	// Extended says that the JSON is Extended JSON.
	Extended bool
	// Taken holds the names of tables and views, in lower case.
	Taken map[string]bool

	survey *Survey
	sql    strings.Builder
}

// rowSource is the FROM clause that reaches some JSON, and what tells its rows apart.
type rowSource struct {
	table     string
	joins     string
	positions []string
}

// Views returns the statements for one table: a view of each array, and one of the document.
func (m *ViewMaker) Views(table string, columns []JSONColumn, survey *Survey) string {
	m.survey = survey
	m.sql.Reset()
	for _, column := range columns {
		field, value := &survey.root, "to_jsonb(t."+quoteName(column.Name)+")"
		if column.IsText {
			value = "t." + quoteName(column.Name) + "::jsonb"
		}
		for i := 0; i < len(column.Path) && field != nil; i++ {
			field = field.byName[column.Path[i]]
		}
		switch rows := (rowSource{table: table}); {
		case column.Path == nil:
			m.write(table+"__live", rows, m.fieldColumns(field, value, 0, []string{"object_id"}))
			m.arraysIn(field, value, table, rows, 0)
		case field != nil:
			m.arraysIn(field, value, table+"__"+column.Name, rows, len(column.Path))
		}
	}
	return m.sql.String()
}

// arraysIn writes a view for each array in a value.
func (m *ViewMaker) arraysIn(field *surveyed, value, name string, rows rowSource, level int) {
	if !field.isMap() {
		for _, child := range field.children {
			m.arraysIn(child, value+" -> "+quoteText(child.name), name+"__"+safeName(child.name), rows, level+1)
		}
	}
	if field.elements == nil {
		return
	}
	alias, position := fmt.Sprint("e", len(rows.positions)+1), "position"
	if rows.positions != nil {
		position = fmt.Sprint("position_", len(rows.positions)+1)
	}
	rows.joins += fmt.Sprintf("\n  CROSS JOIN LATERAL jsonb_array_elements(%s) WITH ORDINALITY AS %s (value, number)", ofJSONType(value, "array", value), alias)
	rows.positions = append(slices.Clip(rows.positions), position)
	m.write(name, rows, m.elementColumns(field.elements, alias+".value", level+1, rows.positions))
	if field.elements.elements != nil {
		name += "__elements"
	}
	m.arraysIn(field.elements, alias+".value", name, rows, level+1)
}

// elementColumns gives an object's fields their columns, any other element the column value, and each the column _element.
func (m *ViewMaker) elementColumns(element *surveyed, value string, level int, positions []string) []string {
	var others []Sighting
	for _, seen := range element.sorts {
		if seen.bsonType != bson.TypeEmbeddedDocument {
			others = append(others, Sighting{[]string{"value"}, seen.bsonType, seen.fits})
		}
	}
	selected, names := m.typedColumns(others, func([]string) string { return value }, nil)
	if !element.isMap() {
		selected = append(selected, m.fieldColumns(element, value, level, slices.Concat(names, positions, []string{"_element"}))...)
	}
	return append(selected, value+" AS _element")
}

func (m *ViewMaker) fieldColumns(object *surveyed, value string, level int, reserved []string) []string {
	selected, _ := m.typedColumns(m.survey.sightingsIn(object, nil, level, ShowAll), func(path []string) string {
		inner := value
		for _, name := range path {
			inner += " -> " + quoteText(name)
		}
		return inner
	}, reserved)
	return selected
}

// typedColumns names them as the flat layout would. Every number is numeric, which is exact.
func (m *ViewMaker) typedColumns(sightings []Sighting, valueAt func(path []string) string, reserved []string) (selected, names []string) {
	hasDecimals := map[string]bool{}
	for i, s := range sightings {
		if s.Fits&(Integer|Number) != 0 {
			hasDecimals[pathKey(s.Path)] = hasDecimals[pathKey(s.Path)] || s.Fits&Decimal != 0
			sightings[i].Fits = Number
		}
	}
	growth := NewGrowth(Naming{Depth: viewDepth, Separator: "__", Reserved: reserved}, nil)
	growth.Add(sightings, false)
	for _, c := range growth.Columns {
		reading := jsonReading{value: "(" + valueAt(c.Path) + ")", extended: m.Extended, hasDecimals: hasDecimals[pathKey(c.Path)]}
		for _, sibling := range growth.byPath[pathKey(c.Path)] {
			reading.siblings |= sibling.Kind
		}
		selected, names = append(selected, reading.as(c.Kind)+" AS "+quoteName(c.Name)), append(names, strings.ToLower(c.Name))
	}
	return selected, names
}

func (m *ViewMaker) write(name string, rows rowSource, selected []string) {
	for attempt, plain := 0, name; len(name) > MaxNameBytes || m.Taken[strings.ToLower(name)]; attempt++ {
		name = Shorten(plain, fmt.Sprint(plain, attempt), MaxNameBytes)
	}
	m.Taken[strings.ToLower(name)] = true
	keys := []string{"t.object_id"}
	for i, position := range rows.positions {
		keys = append(keys, fmt.Sprintf("e%d.number - 1 AS %s", i+1, quoteName(position)))
	}
	fmt.Fprintf(&m.sql, "\nDROP VIEW IF EXISTS %s;\nCREATE VIEW %[1]s AS SELECT\n  %s\nFROM %s AS t%s\nWHERE t._sdc_deleted_at IS NULL;\n",
		quoteName(name), strings.Join(append(keys, selected...), ",\n  "), quoteName(rows.table), rows.joins)
}
