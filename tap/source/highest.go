package source

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// TopID returns the _id that is skip places below the highest one in a range, or no key if there is none.
func (r Reader) TopID(ctx context.Context, ids raw.Range, skip int) (raw.Key, error) {
	document, err := r.unfiltered().first(ctx, "_id", -1, r.idFilter(ids), skip)
	return idOf(document), err
}

// Top returns the document that is skip places below the one with the highest
// value of a field in a range of one class, or nil if there is none.
func (r Reader) Top(ctx context.Context, field string, keys raw.Range, skip int) (bson.Raw, error) {
	return r.first(ctx, field, -1, keys.Filter(field), skip)
}

func (r Reader) first(ctx context.Context, field string, direction int, filter bson.D, skip int) (bson.Raw, error) {
	options := []bson.E{{Key: "sort", Value: bson.M{field: direction}}, {Key: "skip", Value: skip}, {Key: "limit", Value: 1}}
	if field == "_id" {
		options = append(options, idOnly)
	}
	found, err := r.findAll(ctx, filter, options...)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

func idOf(document bson.Raw) raw.Key { return raw.KeyOf(raw.Field(document, "_id")) }

// HighestIDs returns the highest _id of each class, lowest class first.
func (r Reader) HighestIDs(ctx context.Context) ([]raw.Key, error) {
	r = r.unfiltered()
	lowest, err := r.first(ctx, "_id", 1, nil, 0)
	var highest []raw.Key
	for filter := (bson.D{}); lowest != nil && err == nil; {
		var top bson.Raw
		if top, err = r.first(ctx, "_id", -1, filter, 0); top == nil {
			break
		}
		id := idOf(top)
		highest = slices.Insert(highest, 0, id)
		if id.Class() <= idOf(lowest).Class() {
			break
		}
		floor := id.Class().Floor()
		filter = raw.And(r.idFilter(raw.Range{Through: floor}), bson.D{{Key: "_id", Value: bson.M{"$ne": floor.Value()}}})
	}
	return highest, err
}

// HighestByClass finds a field's highest value of each class in one pass, for
// want of an index. It returns nil if it cannot, as where the field holds arrays.
func (r Reader) HighestByClass(ctx context.Context, field string) map[raw.Class]raw.Key {
	groups, err := r.aggregateAll(ctx, bson.M{"$match": raw.And(r.filter)},
		bson.M{"$group": bson.M{"_id": bson.M{"$type": "$" + field}, "top": bson.M{"$max": "$" + field}}})
	highest := map[raw.Class]raw.Key{}
	for _, group := range groups {
		top := raw.KeyOf(raw.Field(group, "top"))
		if top.Class() == raw.Array {
			return nil
		}
		highest[top.Class()] = raw.Max(highest[top.Class()], top)
	}
	if err != nil {
		return nil // the queries for each class will tell why
	}
	return highest
}

// Holds reports whether any _id is of this class.
func (r Reader) Holds(ctx context.Context, class raw.Class) (bool, error) {
	highest, err := r.HighestIDs(ctx)
	return slices.ContainsFunc(highest, func(id raw.Key) bool { return id.Class() == class }), err
}
