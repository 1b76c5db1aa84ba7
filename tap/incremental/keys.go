package incremental

import (
	"math"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// keys is what the watermarks follow: _id, or a replication key of the user's choice.
//
// Under a replication key, each class in which a key can grow has a watermark.
// All other documents, such as those that lack the field, share that of
// raw.Other, whose window is all of them.
type keys struct {
	field   string
	path    []string    // nil for _id
	classes []raw.Class // whose window can be less than all of them
	mask    *record.Mask
}

func newKeys(stream *plan.Stream, collection source.Collection) keys {
	k := keys{field: stream.Rule.ReplicationKey, path: stream.KeyPath, mask: stream.Format.Mask}
	switch {
	case k.areIDs():
		k.classes = []raw.Class{raw.Number, raw.ObjectID}
	case collection.Uncollated:
		k.classes = []raw.Class{raw.Number, raw.String, raw.ObjectID, raw.Date, raw.Timestamp}
	default: // only the server can order strings under a collation
		k.classes = []raw.Class{raw.Number, raw.ObjectID, raw.Date, raw.Timestamp}
	}
	return k
}

func (k keys) areIDs() bool { return k.path == nil }

func (k keys) hasWindow(class raw.Class) bool { return slices.Contains(k.classes, class) }

// keyFloors holds the lowest key of each class that a query's $gte can stand on.
// NaN matches no comparison, and a time series overflows on the lowest date.
var keyFloors = map[raw.Class]bson.RawValue{
	raw.Number: raw.KeyFor(math.Inf(-1)).Value(), raw.Date: raw.KeyFor(time.Time{}).Value(),
	raw.String: raw.String.Floor().Value(), raw.ObjectID: raw.ObjectID.Floor().Value(), raw.Timestamp: raw.Timestamp.Floor().Value(),
}

// isOrdered reports whether a replication key belongs to its class's watermark, not to raw.Other's.
func (k keys) isOrdered(key bson.RawValue) bool {
	class := raw.ClassOf(key.Type)
	return k.hasWindow(class) && raw.Compare(key, keyFloors[class]) >= 0
}

// each calls visit for a document's keys that have an order, or once with the zero value if it has none.
func (k keys) each(document bson.Raw, visit func(key bson.RawValue)) {
	if k.areIDs() {
		visit(idOf(document))
		return
	}
	ordered := false
	raw.Along(document, k.path, func(key bson.RawValue, _ bool) {
		if k.isOrdered(key) {
			ordered = true
			visit(key)
		}
	})
	if !ordered {
		visit(bson.RawValue{})
	}
}

// filter matches the documents of a class whose replication key is in a range.
func (k keys) filter(class raw.Class, within raw.Range) bson.D {
	if class != raw.Other {
		return within.Filter(k.field)
	}
	// As the complement of the other classes, it can miss nothing.
	var others []bson.D
	for _, class := range k.classes {
		others = append(others, bson.D{{Key: k.field, Value: bson.M{"$not": bson.M{"$gte": keyFloors[class]}}}})
	}
	return raw.And(others...)
}

// unreadFilter matches what the watermarks have left unread, or is nil if that is everything.
func (k keys) unreadFilter(watermarks []state.Watermark) bson.D {
	var parts bson.A
	everything := true
	for _, w := range watermarks {
		everything = everything && w.Unread != nil && *w.Unread == (raw.Range{From: raw.KeyOf(keyFloors[w.Class])})
		if w.Unread != nil {
			parts = append(parts, k.filter(w.Class, *w.Unread))
		}
	}
	if everything || parts == nil {
		return nil
	}
	return bson.D{{Key: "$or", Value: parts}}
}

// highestIn returns a document's highest replication key of a class, if it has one.
func (k keys) highestIn(document bson.Raw, class raw.Class) (highest raw.Key, inArray bool) {
	if k.areIDs() {
		return raw.KeyOf(idOf(document)), false
	}
	raw.Along(document, k.path, func(key bson.RawValue, nested bool) {
		if raw.ClassOf(key.Type) == class {
			highest, inArray = raw.Max(highest, raw.KeyOf(key)), nested
		}
	})
	return highest, inArray
}
