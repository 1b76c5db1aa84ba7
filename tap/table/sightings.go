package table

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Treatment is what the settings do to a field.
type Treatment uint8

// A field that is Excluded was named by the user, and one that is LeftOut was
// not. One that LeadsToShown is left out itself, but holds a field that is not.
const (
	Shown Treatment = iota
	Hashed
	Excluded
	LeftOut
	LeadsToShown
)

// Treatments gives the treatment of each path.
type Treatments func(path []string) Treatment

// ShowAll is the treatments of a stream with no masks.
func ShowAll([]string) Treatment { return Shown }

// Sightings lists what was surveyed, in the order in which it earns its columns.
//
// A hashed or excluded field is listed as it is in the source too. A full refresh
// brings no state, and must still know the columns that it has to empty.
func (s *Survey) Sightings(treat Treatments) []Sighting {
	return s.sightingsIn(&s.root, nil, 0, treat)
}

func (s *Survey) sightingsIn(parent *surveyed, parents []string, level int, treat Treatments) (all []Sighting) {
	children := parent.children
	if len(children) > MaxFields {
		// A key that only one document has is the least loss.
		children = slices.Clone(children)
		slices.SortStableFunc(children, func(a, b *surveyed) int { return min(b.values, 2) - min(a.values, 2) })
	}
	inHidden := parents != nil && (treat(parents) == Hashed || treat(parents) == Excluded)
	for _, field := range children {
		path := append(slices.Clip(parents), field.name)
		treatment := treat(path)
		// Below a hidden field, a rare key may be data.
		if treatment != LeftOut && (!inHidden || field.values >= max(2, parent.values/10)) {
			all = append(all, s.sightingsOf(field, path, level+1, treat)...)
		}
		if treatment == Hashed && !inHidden && slices.ContainsFunc(field.sorts, func(seen sortCount) bool { return seen.fits != Array }) {
			all = append(all, Sighting{path, bson.TypeString, String})
		}
	}
	return all
}

func (s *Survey) sightingsOf(field *surveyed, path []string, level int, treat Treatments) (all []Sighting) {
	if field.expanded {
		all = s.sightingsIn(field, path, level, treat)
	}
	for _, seen := range field.orderedSorts() {
		switch expands := seen.bsonType == bson.TypeEmbeddedDocument && level <= s.depth && !field.isMap() && !slices.Equal(path, []string{"_id"}); {
		case expands:
			all = append(all, s.sightingsIn(field, path, level, treat)...)
		case treat(path) != LeadsToShown || seen.fits&(Object|Array) != 0:
			all = append(all, Sighting{path, seen.bsonType, seen.fits})
		}
	}
	return all
}

// orderedSorts has int64 lead the numbers if it is the commonest of them. One
// edit of the oldest document must not turn a bigint column into one for fractions.
func (f *surveyed) orderedSorts() []sortCount {
	isNumber := func(seen sortCount) bool { return seen.fits&(Integer|Number) != 0 }
	lead := 0
	for _, seen := range f.sorts {
		if seen.bsonType == bson.TypeInt64 {
			lead += seen.count
		} else if isNumber(seen) {
			lead -= seen.count
		}
	}
	if lead <= 0 {
		return f.sorts
	}
	int64s := f.sorts[slices.IndexFunc(f.sorts, func(seen sortCount) bool { return seen.bsonType == bson.TypeInt64 })]
	return slices.Insert(slices.Clone(f.sorts), slices.IndexFunc(f.sorts, isNumber), int64s)
}

// kind returns that of the column which the value gets, if none holds it yet.
func (s Sighting) kind() Kind {
	switch {
	case s.Fits&Integer != 0 && (s.Fits&Number == 0 || s.Type == bson.TypeInt64 || s.Type == bson.TypeDateTime):
		return Integer
	case s.Fits&Number != 0:
		return Number
	}
	return s.Fits
}
