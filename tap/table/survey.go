package table

import (
	"regexp"
	"slices"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

const (
	// maxSurveyed bounds the fields that a survey keeps, where every document has keys of its own.
	maxSurveyed = 10_000
	// An object is taken for a map if it has over MaxKeys keys in all documents
	// together, or over sparseKeys of which no one document has a fifth.
	sparseKeys = 20
)

// dataKey matches the keys that are values themselves: numbers, dates, ids and addresses.
var dataKey = regexp.MustCompile(`^[-+]?[0-9][-0-9.:/TZ ]*$|^[[:xdigit:]]{24,}$|^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$|.@.+\.`)

// Sighting says that a field has held a sort of value.
type Sighting struct {
	Path []string  `json:"path"`
	Type bson.Type `json:"type"`
	// Fits are the kinds of column that hold the value unchanged.
	Fits Kind `json:"fits"`
}

// Equal reports whether both say the same.
func (s Sighting) Equal(other Sighting) bool {
	return s.Type == other.Type && s.Fits == other.Fits && slices.Equal(s.Path, other.Path)
}

// Survey notes the sorts of value that each field has held, oldest first. One
// goroutine at a time may use it.
type Survey struct {
	writer Writer
	depth  int
	arrays bool
	// prepare, if set, changes each document first.
	prepare func(bson.Raw) bson.Raw
	root    surveyed
	size    int
}

// surveyed is one field of a survey.
type surveyed struct {
	name   string
	sorts  []sortCount // in the order of their first sight
	values int

	children []*surveyed
	byName   map[string]*surveyed
	order    []*surveyed // the last object's fields, which the next one most often repeats
	mostKeys int         // in one object
	hasData  bool        // among its keys, or too many of them
	// expanded says that its fields are columns whatever its keys are.
	expanded bool

	// elements are those of its arrays.
	elements *surveyed
}

type sortCount struct {
	bsonType bson.Type
	fits     Kind
	count    int
}

// NewSurvey looks this many levels into objects.
func NewSurvey(w Writer, depth int) *Survey {
	return &Survey{writer: w, depth: depth, root: surveyed{expanded: true}}
}

// Fork returns an empty survey like this one.
func (s *Survey) Fork() *Survey {
	fork := NewSurvey(s.writer, s.depth)
	fork.arrays, fork.prepare = s.arrays, s.prepare
	return fork
}

// Add notes a document.
func (s *Survey) Add(document bson.Raw) {
	if s.prepare != nil {
		document = s.prepare(document)
	}
	s.addFields(&s.root, document, 0, true)
}

// AddValue notes one value, inside objects that are expanded already.
func (s *Survey) AddValue(parents []string, name []byte, value bson.RawValue) {
	parent := &s.root
	for _, each := range parents {
		if parent = s.child(parent, []byte(each), true); parent == nil {
			return
		}
		parent.expanded = true
	}
	if field := s.child(parent, name, len(parents) == 0); field != nil {
		s.add(field, value, len(parents)+1)
	}
}

func (s *Survey) addFields(parent *surveyed, document []byte, level int, isTop bool) {
	position := 0
	for name, value := range raw.Fields(document) {
		if position == len(parent.order) && position < maxSurveyed {
			parent.order = append(parent.order, nil)
		}
		last := &parent.order[min(position, len(parent.order)-1)]
		if position++; *last == nil || (*last).name != string(name) {
			*last = s.child(parent, name, isTop)
		}
		if *last != nil {
			s.add(*last, value, level+1)
		} else if parent.hasData {
			return
		}
	}
	parent.mostKeys = max(parent.mostKeys, position)
}

// child returns nil for a field that cannot become a column.
func (s *Survey) child(parent *surveyed, name []byte, isTop bool) *surveyed {
	if field := parent.byName[string(name)]; field != nil {
		return field
	}
	if !isTop && (len(parent.children) >= MaxKeys || dataKey.Match(name)) {
		parent.hasData = !parent.expanded
		return nil
	}
	if s.size >= maxSurveyed || !utf8.Valid(name) {
		return nil
	}
	if parent.byName == nil {
		parent.byName = map[string]*surveyed{}
	}
	field := &surveyed{name: string(name)}
	parent.children, parent.byName[field.name], s.size = append(parent.children, field), field, s.size+1
	return field
}

func (s *Survey) add(field *surveyed, value bson.RawValue, level int) {
	fits := Fits(s.writer, value)
	if fits == Null {
		return
	}
	field.count(sortCount{value.Type, fits, 1})
	switch {
	case level > s.depth:
	case value.Type == bson.TypeEmbeddedDocument && !field.hasData:
		s.addFields(field, value.Value, level, false)
	case value.Type == bson.TypeArray && s.arrays:
		if field.elements == nil {
			field.elements = &surveyed{}
		}
		for _, element := range raw.Fields(value.Value) {
			s.add(field.elements, element, level+1)
		}
	}
}

func (f *surveyed) count(seen sortCount) {
	f.values += seen.count
	for i := range f.sorts {
		if known := &f.sorts[i]; known.bsonType == seen.bsonType && known.fits == seen.fits {
			known.count += seen.count
			return
		}
	}
	f.sorts = append(f.sorts, seen)
}

// Merge adds a survey of later documents.
func (s *Survey) Merge(later *Survey) { s.merge(&s.root, &later.root, true) }

func (s *Survey) merge(into, from *surveyed, isTop bool) {
	for _, seen := range from.sorts {
		into.count(seen)
	}
	into.mostKeys, into.hasData = max(into.mostKeys, from.mostKeys), into.hasData || from.hasData
	for _, child := range from.children {
		if field := s.child(into, []byte(child.name), isTop); field != nil {
			s.merge(field, child, false)
		}
	}
	if from.elements != nil {
		if into.elements == nil {
			into.elements = &surveyed{}
		}
		s.merge(into.elements, from.elements, false)
	}
}

func (f *surveyed) isMap() bool {
	return !f.expanded && (f.hasData || (len(f.children) > sparseKeys && len(f.children) > 5*f.mostKeys))
}
