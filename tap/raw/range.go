package raw

import "go.mongodb.org/mongo-driver/v2/bson"

// Range is a span of keys in the server's sort order. It has at most one of
// the two lower bounds. A zero bound is open, so the zero Range is everything.
type Range struct {
	From    Key `json:"from,omitzero"`
	After   Key `json:"after,omitzero"`
	Through Key `json:"through,omitzero"`
}

// Past returns what is left of the range once key is read.
func (r Range) Past(key Key) Range { return Range{After: key, Through: r.Through} }

// Point returns the range of one key, or of everything if only the server can order such keys.
func Point(value bson.RawValue) Range {
	if class := ClassOf(value.Type); (class != Number && class != ObjectID && class != Date) || IsNaN(value) {
		return Range{}
	}
	return Range{From: KeyOf(value), Through: KeyOf(value)}
}

// Holds reports whether the range has a value that has a Point.
func (r Range) Holds(value bson.RawValue) bool {
	return Compare(value, r.From.Value()) >= 0 && Compare(value, r.After.Value()) > 0 && (r.Through.IsZero() || Compare(value, r.Through.Value()) <= 0)
}

// Spanning returns the least range that holds two which came from Point or Spanning.
func (r Range) Spanning(other Range) Range {
	if r.From.IsZero() || other.From.IsZero() {
		return Range{}
	}
	if Compare(other.From.Value(), r.From.Value()) < 0 {
		r.From = other.From
	}
	return Range{From: r.From, Through: Max(r.Through, other.Through)}
}

// Split cuts the range after each of the points, which are sorted and inside it.
func (r Range) Split(points []Key) []Range {
	var parts []Range
	for _, point := range points {
		if point != r.After && point != r.Through {
			parts = append(parts, Range{From: r.From, After: r.After, Through: point})
			r = r.Past(point)
		}
	}
	return append(parts, r)
}

// IDFilter returns the query for the documents whose _id is in the range.
// Plain bounds are cheaper, and work on every server, but never match another
// class, so a range that may cross classes uses $expr.
func (r Range) IDFilter() bson.D {
	lower := r.lower()
	if r == (Range{}) || (lower.Class() == r.Through.Class() && plainBound(lower) && plainBound(r.Through)) {
		return r.Filter("_id")
	}
	return bson.D{{Key: "$expr", Value: r.Expression()}}
}

// Expression returns the aggregation expression for whether _id is in the range.
func (r Range) Expression() bson.M {
	conditions := bson.A{}
	for _, bound := range r.bounds() {
		// Without $literal, an _id such as "$x" would be a field path.
		conditions = append(conditions, bson.M{bound.Key: bson.A{"$_id", bson.M{"$literal": bound.Value}}})
	}
	return bson.M{"$and": conditions}
}

// Filter returns the query for a field within a range of one class.
func (r Range) Filter(field string) bson.D {
	if r == (Range{}) {
		return bson.D{}
	}
	return bson.D{{Key: field, Value: r.bounds()}}
}

func (r Range) lower() Key {
	if r.From.IsZero() {
		return r.After
	}
	return r.From
}

func (r Range) bounds() bson.D {
	var bounds bson.D
	for i, key := range []Key{r.From, r.After, r.Through} {
		if !key.IsZero() {
			bounds = append(bounds, bson.E{Key: []string{"$gte", "$gt", "$lte"}[i], Value: key.Value()})
		}
	}
	return bounds
}

func plainBound(key Key) bool {
	switch key.Class() {
	case Number, String, Object, Binary, ObjectID, Bool, Date, Timestamp:
		return !IsNaN(key.Value())
	default:
		return false
	}
}

// And joins queries. Empty ones are left out.
func And(queries ...bson.D) bson.D {
	var parts bson.A
	for _, query := range queries {
		if len(query) > 0 {
			parts = append(parts, query)
		}
	}
	switch len(parts) {
	case 0:
		return bson.D{}
	case 1:
		return parts[0].(bson.D)
	default:
		return bson.D{{Key: "$and", Value: parts}}
	}
}
