package source

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Size returns that of the whole collection. Where the server does not tell the bytes, it guesses.
func (r Reader) Size(ctx context.Context) (bytes, documents int64) {
	const guessedBytes = 1000
	if bytes, documents = r.client.stats(ctx, r.collection); bytes == 0 {
		documents, _ = r.client.Count(ctx, r.collection) // a collection of unknown size is just not cut
		bytes = guessedBytes * documents
	}
	return bytes, documents
}

// Anchored closes a range's open ends at the lowest and highest _id, so that the index alone can answer a query for it.
func (r Reader) Anchored(ctx context.Context, ids raw.Range) (_ raw.Range, err error) {
	if ids.From.IsZero() && ids.After.IsZero() {
		lowest, err := r.unfiltered().first(ctx, "_id", 1, nil, 0)
		if ids.From = idOf(lowest); err != nil {
			return ids, err
		}
	}
	if ids.Through.IsZero() {
		ids.Through, err = r.TopID(ctx, raw.Range{}, 0)
	}
	return ids, err
}

// NthID returns the _id at a place in a range, counting from 1, or no key if the range is shorter.
func (r Reader) NthID(ctx context.Context, ids raw.Range, n int64) (raw.Key, error) {
	document, err := r.unfiltered().first(ctx, "_id", 1, r.idFilter(ids), int(n-1))
	return idOf(document), err
}

// TypicalBytes returns the median size of a range's first documents, or 0 if there
// are none. Those that do not match the filter cost a tenth, since they are only passed over.
func (r Reader) TypicalBytes(ctx context.Context, ids raw.Range) (float64, error) {
	const looked = 15
	first := []any{bson.M{"$match": r.idFilter(ids)}, bson.M{"$sort": bson.M{"_id": 1}}, bson.M{"$limit": looked}}
	found, err := r.aggregateAll(ctx, append(first, bson.M{"$project": bson.M{"bytes": bson.M{"$bsonSize": "$$ROOT"}}})...)
	if isRefusal(err) { // DocumentDB lacks the operator
		bytes, documents := r.Size(ctx)
		return float64(bytes) / float64(max(1, documents)), nil
	} else if len(found) == 0 {
		return 0, err
	}
	sizes := make([]int64, len(found))
	for i, document := range found {
		sizes[i] = raw.Field(document, "bytes").AsInt64()
	}
	slices.Sort(sizes)
	matches := int64(len(found))
	if len(r.filter) > 0 {
		if matches, err = r.count(ctx, []access{{}}, append(first, bson.M{"$match": r.filter})); isRefusal(err) {
			matches, err = int64(len(found)), nil // $text must be the first stage
		}
	}
	return float64(sizes[len(sizes)/2]) * (0.1 + 0.9*float64(matches)/float64(len(found))), err
}

// Point is a document of a sample.
type Point struct {
	ID raw.Key
	// Range is the index of the one that holds it, or -1.
	Range int
}

// SampleRanges returns about count random documents of the whole collection, in
// _id order. It returns none if the server has no way to.
func (r Reader) SampleRanges(ctx context.Context, ranges []raw.Range, count int) (points []Point, err error) {
	var branches bson.A
	for i, ids := range ranges {
		branches = append(branches, bson.M{"case": ids.Expression(), "then": i})
	}
	found, err := r.aggregateAll(ctx, bson.M{"$sample": bson.M{"size": count}},
		bson.M{"$project": bson.M{"range": bson.M{"$switch": bson.M{"branches": branches, "default": -1}}}}, bson.M{"$sort": bson.M{"_id": 1}})
	if isRefusal(err) {
		return nil, nil
	}
	for _, document := range found {
		points = append(points, Point{idOf(document), int(raw.Field(document, "range").AsInt64())})
	}
	return points, err
}
