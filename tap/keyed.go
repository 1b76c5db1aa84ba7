package tap

import (
	"context"
	"fmt"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

// With a replication key of the user's choice, each class in which a key can
// grow has a position. All other documents, such as those that lack the field,
// share the position raw.Other, whose stretch is all of them.

// follows reports whether a replication key of this class has its own position.
// Strings under a collation have none, because only the server can order them.
func (s *stream) follows(class raw.Class) bool {
	return isOrdered(class) && (class != raw.String || s.collection.Uncollated)
}

// keyFloors holds the lowest key of each class that a query's $gte can stand on.
// NaN matches no comparison, and a time series overflows on the lowest date.
var keyFloors = map[raw.Class]bson.RawValue{
	raw.Number: raw.KeyFor(math.Inf(-1)).Value(), raw.Date: raw.KeyFor(time.Time{}).Value(),
	raw.String: raw.String.Floor().Value(), raw.ObjectID: raw.ObjectID.Floor().Value(), raw.Timestamp: raw.Timestamp.Floor().Value(),
}

// hasPosition reports whether a replication key belongs to its class's position, not to raw.Other.
func (s *stream) hasPosition(key bson.RawValue) bool {
	class := raw.ClassOf(key.Type)
	return s.follows(class) && raw.Compare(key, keyFloors[class]) >= 0
}

// keyFilter matches the documents of a class whose replication key is in a range.
func (s *stream) keyFilter(class raw.Class, keys raw.Range) bson.D {
	if class != raw.Other {
		return keys.Filter(s.rule.ReplicationKey)
	}
	// As the complement of the other classes, it can miss nothing.
	var others []bson.D
	for _, class := range keyClasses {
		if s.follows(class) {
			others = append(others, bson.D{{Key: s.rule.ReplicationKey, Value: bson.M{"$not": bson.M{"$gte": keyFloors[class]}}}})
		}
	}
	return raw.And(others...)
}

// unreadFilter matches what the positions have left unread, or is nil if that is everything.
func (s *stream) unreadFilter() bson.D {
	var parts bson.A
	everything := true
	for _, p := range s.bookmark.Positions {
		everything = everything && p.Unread != nil && *p.Unread == (raw.Range{From: raw.KeyOf(keyFloors[p.Class])})
		if p.Unread != nil {
			parts = append(parts, s.keyFilter(p.Class, *p.Unread))
		}
	}
	if everything || parts == nil {
		return nil
	}
	return bson.D{{Key: "$or", Value: parts}}
}

// highestKeys returns the highest key of each class that the collection holds.
func (f *feed) highestKeys(ctx context.Context, reader source.Reader) ([]raw.Key, error) {
	if f.keyPath == nil {
		return reader.Unfiltered().HighestIDs(ctx)
	}
	if field := f.rule.ReplicationKey; !f.collection.Computed() && f.run.client.LacksIndex(ctx, f.collection, field) {
		f.log.Warn(fmt.Sprintf("the replication key has no index, so each run searches the whole collection; "+
			"create one with db.getCollection(%q).createIndex({%q: 1, \"_id\": 1})", f.collection.Name, field))
	}
	highest := []raw.Key{{}} // raw.Other
	for _, class := range keyClasses {
		var top raw.Key
		// An array sorts by its highest element, which may be of another class, so
		// the search goes on until it finds a plain value or nothing.
		for above, again := (raw.Range{From: raw.KeyOf(keyFloors[class])}), f.follows(class); again; above = above.Past(top) {
			document, err := reader.Top(ctx, f.rule.ReplicationKey, above, 0)
			if err != nil {
				return nil, err
			}
			var found raw.Key
			if found, again = f.highestIn(document, class); found == top {
				break
			} else if !found.IsZero() {
				top = found
			}
		}
		if !top.IsZero() {
			highest = append(highest, top)
		}
	}
	for _, top := range highest[1:] {
		if class := top.Class(); class != raw.Date && class != raw.ObjectID && !f.settings.StartDate.IsZero() && f.bookmark.position(class) == nil {
			f.log.Warn(fmt.Sprintf("start_date does not bound a replication key of type %s, so all of those are read; a filter on %s would",
				class, f.rule.ReplicationKey))
		}
	}
	if len(highest) == 1 && f.bookmark.Snapshot.isDue() {
		f.log.Warn(fmt.Sprintf("no document has a date, number, string or ObjectId in %q; check the replication key's spelling", f.rule.ReplicationKey))
	}
	return highest, nil
}

// highestIn returns a document's highest key of a class, if it has one.
func (s *stream) highestIn(document bson.Raw, class raw.Class) (highest raw.Key, inArray bool) {
	raw.Along(document, s.keyPath, func(key bson.RawValue, nested bool) {
		if raw.ClassOf(key.Type) == class {
			highest, inArray = raw.Max(highest, raw.KeyOf(key)), nested
		}
	})
	return highest, inArray
}
