package source

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// A scan walks the _id index, and so visits every document of its range. Where
// another index finds the few that matter, the scan has the server list their
// _ids first, and fetches only those. Only _ids are sorted, never documents.

const (
	// Matches are few if they are under a tenth of the documents and under
	// maxFewMatches, and the server finds them all within searchTime.
	maxFewMatches = 100_000
	searchTime    = time.Second

	// matchField holds a listed _id. A sort on _id itself would have the server walk that index.
	matchField = "id"
)

// HasFewMatches reports whether a scan of the filter, narrowed by only, had better be ByFilterIndex.
func (r Reader) HasFewMatches(ctx context.Context, only bson.D) (bool, error) {
	if r.filter = raw.And(r.filter, only); len(r.filter) == 0 || !r.hasSnapshots() {
		return false, nil
	}
	documents, err := r.client.Count(ctx, r.collection)
	limit := min(documents/10, maxFewMatches)
	if err != nil || limit < firstBatchSize {
		return false, err
	}
	matches, err := r.count(ctx, []access{{}}, []any{bson.M{"$match": r.filter}, bson.M{"$limit": limit}}, bson.E{Key: "maxTimeMS", Value: searchTime.Milliseconds()})
	if isRefusal(err) {
		return false, nil
	}
	return matches < limit, err
}

// listMatches opens a cursor of the matching _ids in order. It is nil if the
// scan is to walk the _id index, as it must where the server cannot sort so many.
func (r Reader) listMatches(ctx context.Context, ids bson.D) (*cursor, error) {
	query, way := r.search, access{snapshot: r.readsShardSecondaries()}
	if r.byFilterIndex && len(query) == 0 {
		query, way.snapshot = r.filter, true
	}
	if len(query) == 0 {
		return nil, nil
	}
	opened, err := r.open(ctx, r.aggregation(
		bson.M{"$match": raw.And(query, ids)},
		bson.M{"$project": bson.M{"_id": 0, matchField: "$_id"}},
		bson.M{"$sort": bson.M{matchField: 1}},
	), way)
	if isRefusal(err) {
		return nil, nil
	}
	return opened, err
}
