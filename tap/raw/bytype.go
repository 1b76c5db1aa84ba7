package raw

import (
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// IDFilterByType is IDFilter for a server without $expr: an alternative for each class in the range.
func (r Range) IDFilterByType() bson.D {
	if r == (Range{}) {
		return bson.D{}
	}
	first, last := max(r.lower().Class(), MinKey), MaxKey
	if !r.Through.IsZero() {
		last = r.Through.Class()
	}
	alternatives := bson.A{}
	for class := first; class <= last; class++ {
		var part Range
		if class == r.lower().Class() {
			part.From, part.After = r.From, r.After
		}
		if class == r.Through.Class() {
			part.Through = r.Through
		}
		for _, condition := range part.conditionsIn(class) {
			alternatives = append(alternatives, bson.D{{Key: "_id", Value: condition}})
		}
	}
	switch len(alternatives) {
	case 0:
		return bson.D{{Key: "_id", Value: bson.M{"$in": bson.A{}}}}
	case 1:
		return alternatives[0].(bson.D)
	}
	return bson.D{{Key: "$or", Value: alternatives}}
}

// conditionsIn returns alternatives that together match a range whose bounds, if any, are of this class.
func (r Range) conditionsIn(class Class) (conditions []any) {
	switch hasOneValue := class == MinKey || class == Null || class == MaxKey; {
	case hasOneValue && !r.After.IsZero():
		return nil
	case hasOneValue || r == (Range{}):
		for kind, of := range classOfType {
			if of == class && bson.Type(kind) != bson.TypeUndefined { // which cannot be an _id
				conditions = append(conditions, bson.M{"$type": int32(int8(kind))})
			}
		}
		return conditions
	case class != Number:
		return []any{r.bounds()}
	}

	// NaN is the lowest number, but matches no bound other than itself.
	if r.lower().IsZero() || IsNaN(r.From.Value()) {
		conditions = append(conditions, math.NaN())
	}
	if IsNaN(r.Through.Value()) {
		return conditions
	}
	if r.lower().IsZero() || IsNaN(r.lower().Value()) {
		r = Range{From: KeyFor(math.Inf(-1)), Through: r.Through}
	}
	return append(conditions, r.bounds())
}
