package source

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

const (
	// A range is split if it has this many bytes, into parts of at least half.
	splitBytes = 8 << 20
	// Up to this many ids are listed to find exact split points. Past it, the
	// collection is large enough for $sample to use a random cursor.
	listedIDs = 10000
	sampleIDs = 256
)

// Split cuts a range into up to parts ranges of about equal size, and estimates
// its documents. An open end is closed at the present highest _id: then the
// parts can use plain bounds, and a busy writer cannot keep a scan going.
func (r Reader) Split(ctx context.Context, ids raw.Range, parts, documentBytes int) (_ []raw.Range, documents int64, err error) {
	r = r.unfiltered()
	if ids.Through.IsZero() {
		if ids.Through, err = r.TopID(ctx, raw.Range{}, 0); ids.Through.IsZero() {
			return []raw.Range{ids}, 0, err
		}
	}
	points, err := r.findAll(ctx, r.idFilter(ids), idAscending, idOnly,
		bson.E{Key: "limit", Value: listedIDs}, bson.E{Key: "batchSize", Value: listedIDs})
	if documents = int64(len(points)); documents == listedIDs {
		points, documents, err = r.samplePoints(ctx, ids)
	}
	if err != nil {
		return nil, 0, err
	}
	parts = min(parts, len(points), int(documents*int64(documentBytes)/(splitBytes/2)))
	var cuts []raw.Key
	for part := 1; part < parts; part++ {
		cuts = append(cuts, idOf(points[part*len(points)/parts-1]))
	}
	return ids.Split(cuts), documents, nil
}

// samplePoints has the server sort the points, since only it knows the collation.
func (r Reader) samplePoints(ctx context.Context, ids raw.Range) (points []bson.Raw, documents int64, err error) {
	points, err = r.aggregateAll(ctx, bson.M{"$sample": bson.M{"size": sampleIDs}}, bson.M{"$project": bson.M{"_id": 1}},
		bson.M{"$sort": bson.M{"_id": 1}}, bson.M{"$limit": sampleIDs}, bson.M{"$match": r.idFilter(ids)})
	if isRefusal(err) {
		return nil, listedIDs, nil // the range is read whole
	}
	if err == nil {
		documents, err = r.client.Count(ctx, r.collection)
	}
	return points, max(listedIDs, documents*int64(len(points))/sampleIDs), err
}
