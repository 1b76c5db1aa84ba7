package record

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/table"
)

// Flat says where the flat layout puts a document's values.
type Flat struct {
	// Columns stand for fields. Wholes get a top-level field as it is, beside
	// those, for stream maps to read.
	Columns, Wholes table.Columns
	// Keeps reports whether an object's fields that have no column go to the
	// overflow, and Learns whether they may earn one. The document is the empty path.
	Keeps, Learns func(object []string) bool
	// KeepsClashing sends the fields that are named like one of the tap's columns to the overflow in any case.
	KeepsClashing bool
	// Infers lets a value that does not fit earn a sibling column. Depth is the flattening.
	Infers bool
	Depth  int
}

// route is where one field's values go. A format's routes are a tree like its documents.
type route struct {
	path []string
	// columns and whole are indexes into the format's columns. whole is -1 if there is none.
	columns []int
	whole   int

	// An object is expanded if it has inner routes. number then finds the encoder's last order of its fields.
	inner         map[string]*route
	number        int
	keeps, learns bool
}

func (r *route) name() string { return r.path[len(r.path)-1] }

func (c *compiled) addRoutes(flat *Flat) {
	c.routes = &route{inner: map[string]*route{}, keeps: flat.Keeps(nil), learns: flat.Learns(nil)}
	c.objects = 1
	indexOf := map[string]int{}
	for i, each := range c.columns {
		indexOf[each.name] = i
	}
	for _, field := range flat.Columns {
		i, r := indexOf[field.Name], c.routeTo(flat, field.Path)
		if r.columns, c.columns[i].kind = append(r.columns, i), field.Kind; field.Declared != nil {
			c.columns[i].declared, c.columns[i].kind = table.Parse(singer.Schema(field.Schema())), table.Any
		}
	}
	for _, whole := range flat.Wholes {
		c.routeTo(flat, whole.Path).whole, c.columns[indexOf[whole.Name]].kind = indexOf[whole.Name], table.Object
	}
}

func (c *compiled) routeTo(flat *Flat, path []string) *route {
	r := c.routes
	for i, name := range path {
		if r.inner == nil {
			r.inner, r.number, r.keeps, r.learns = map[string]*route{}, c.objects, flat.Keeps(r.path), flat.Learns(r.path)
			c.objects++
		}
		if r.inner[name] == nil {
			r.inner[name] = &route{path: slices.Clip(path[:i+1]), whole: -1}
		}
		r = r.inner[name]
	}
	return r
}

// slot is a column's value in the current row. A declared column's is written
// at once, since only that shows whether it fits.
type slot struct {
	value   bson.RawValue
	written []byte
}

// sortFields puts each of a document's values into its slot, or the overflow.
func (e *Encoder) sortFields(document bson.Raw) {
	clear(e.slots)
	e.cells, e.overflow = e.cells[:0], append(e.overflow[:0], 0, 0, 0, 0)
	e.sortObject(e.compiled.routes, document)
}

func (e *Encoder) sortObject(object *route, document []byte) {
	order, position := e.lastOrders[object.number], 0
	for name, value := range raw.Fields(document) {
		// Documents mostly repeat the last one's order, which saves the lookup.
		if position == len(order) {
			order = append(order, nil)
		}
		r := order[position]
		if r == nil || r.name() != string(name) {
			r = object.inner[string(name)]
			order[position] = r
		}
		position++

		if r != nil && r.whole >= 0 {
			e.slots[r.whole].value = value
		}
		isNull, isTop := value.Type == bson.TypeNull || value.Type == bson.TypeUndefined, object.path == nil
		switch {
		case isNull && (r != nil || e.Flat.Infers), r != nil && e.place(r, value):
		case r != nil && r.inner != nil && value.Type == bson.TypeEmbeddedDocument && len(value.Value) > raw.EmptyBytes:
			e.expand(r, name, value)
		case r != nil && (r.columns != nil || r.keeps):
			e.spill(object, name, value, e.Flat.Infers)
		case isTop && string(name) == "_id": // object_id has it
			e.sight(object, name, value, object.learns)
		case object.keeps, isTop && e.Flat.KeepsClashing && e.clashes(string(name)):
			e.spill(object, name, value, object.learns)
		}
	}
	e.lastOrders[object.number] = order
}

// place gives a value to the first of its field's columns that holds it.
func (e *Encoder) place(r *route, value bson.RawValue) bool {
	fits := table.Fits(&e.plain, value)
	if r.inner != nil && value.Type == bson.TypeEmbeddedDocument {
		fits = 0
	}
	for _, i := range r.columns {
		switch c, slot := &e.compiled.columns[i], &e.slots[i]; {
		case !slot.value.IsZero(): // the document has the name twice
			return false
		case c.declared != nil:
			if cells, held := e.cell(e.cells, c.declared, value); held {
				slot.value, slot.written, e.cells = value, cells[len(e.cells):], cells
				return true
			}
		case c.kind&fits != 0:
			slot.value = value
			return true
		}
	}
	return false
}

// expand sorts an object's fields. What overflows of them keeps its place in the object.
func (e *Encoder) expand(r *route, name []byte, value bson.RawValue) {
	before := len(e.overflow)
	e.overflow = append(raw.AppendName(e.overflow, value.Type, name), 0, 0, 0, 0)
	opened := len(e.overflow)
	if e.sortObject(r, value.Value); len(e.overflow) == opened {
		e.overflow = e.overflow[:before]
	} else {
		e.overflow = raw.Close(e.overflow, opened-4)
	}
}

func (e *Encoder) spill(object *route, name []byte, value bson.RawValue, mayEarnColumn bool) {
	e.overflow = append(raw.AppendName(e.overflow, value.Type, name), value.Value...)
	e.overflowed.Values++
	e.sight(object, name, value, mayEarnColumn)
}

func (e *Encoder) sight(object *route, name []byte, value bson.RawValue, mayEarnColumn bool) {
	if !mayEarnColumn {
		return
	}
	if e.survey == nil {
		e.survey, e.overflowed.IDs = table.NewSurvey(&e.plain, e.Flat.Depth), raw.Point(e.id)
	}
	e.survey.AddValue(object.path, name, value)
	e.overflowed.IDs = e.overflowed.IDs.Spanning(raw.Point(e.id))
}

// Overflowed is what an encoder has sent to the overflow.
type Overflowed struct {
	Values int
	// Sightings are of the values that may earn a column, and IDs holds their rows.
	Sightings []table.Sighting
	IDs       raw.Range
}

// TakeOverflowed returns what has overflowed since the last call.
func (e *Encoder) TakeOverflowed() Overflowed {
	taken := e.overflowed
	if e.survey != nil {
		taken.Sightings = e.survey.Sightings(table.ShowAll)
	}
	e.overflowed, e.survey = Overflowed{}, nil
	return taken
}

func (f *Format) clashes(name string) bool {
	return table.IsEnvelope(name) || slices.Contains(f.EventFields, name)
}
