package source

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Lookup returns the present document for each of the first n ids, or nil where
// there is none. n is less than len(ids) if their documents overflow one reply.
//
// One query for many ids costs the server a fraction of updateLookup, and finds
// a document whose shard key has changed, which updateLookup misses.
func (r Reader) Lookup(ctx context.Context, ids []bson.RawValue) (found []bson.Raw, err error) {
	if r.collection.Clustered {
		ids = ids[:min(len(ids), maxUnions)]
	}
	var documents []bson.Raw
	for {
		var more bool
		if documents, more, err = r.client.firstBatch(ctx, func() (*cursor, error) { return r.openLookup(ctx, ids) }); err != nil {
			return nil, err
		}
		if !more || len(ids) <= 1 {
			break
		}
		ids = ids[:max(1, min(len(ids), len(documents))/2)]
	}
	present := make(map[string]bson.Raw, len(documents))
	var text []byte
	for _, document := range documents {
		id := raw.Field(document, "_id")
		if text = raw.AppendIdentity(text[:0], id); present[string(text)] != nil {
			if err := r.confirmSingle(ctx, id); err != nil {
				return nil, err
			}
		}
		present[string(text)] = document
	}
	found = make([]bson.Raw, len(ids))
	for i, id := range ids {
		text = raw.AppendIdentity(text[:0], id)
		found[i] = present[string(text)]
	}
	return found, nil
}

// maxUnions keeps a lookup within its first batch.
const maxUnions = firstBatchSize/2 - 1

// openLookup asks a clustered collection for each _id apart. For $in, it would read all that lies between them.
func (r Reader) openLookup(ctx context.Context, ids []bson.RawValue) (*cursor, error) {
	if r.collection.Clustered {
		var stages []any
		asked := map[string]bool{}
		for _, id := range ids {
			var stage any = bson.M{"$match": raw.And(r.filter, bson.D{{Key: "_id", Value: bson.M{"$eq": id}}})}
			if stages != nil {
				stage = bson.M{"$unionWith": bson.M{"coll": r.collection.Name, "pipeline": bson.A{stage}}}
			}
			if identity := string(raw.AppendIdentity(nil, id)); !asked[identity] {
				stages, asked[identity] = append(stages, stage), true
			}
		}
		if opened, err := r.open(ctx, r.aggregation(stages...), access{onPrimary: r.readsShardSecondaries()}); !isRefusal(err) {
			return opened, err
		}
	}
	return r.findByID(ctx, idIn(ids), bson.E{Key: "batchSize", Value: 2*len(ids) + 1})
}

// evaluate runs stages on documents that are not in the collection, under its
// collation. $facet makes the one input row that it needs out of none.
func (r Reader) evaluate(ctx context.Context, documents []bson.Raw, newRoot any, stages ...any) ([]bson.Raw, error) {
	return r.aggregateAll(ctx, slices.Concat([]any{
		bson.M{"$match": noDocuments},
		bson.M{"$facet": bson.M{"none": bson.A{bson.M{"$count": "n"}}}},
		bson.M{"$project": bson.M{"row": bson.M{"$literal": documents}}},
		bson.M{"$unwind": bson.M{"path": "$row", "includeArrayIndex": "index"}},
		bson.M{"$replaceRoot": bson.M{"newRoot": newRoot}},
	}, stages)...)
}

// Matching has the server say which of these past documents match the filter.
func (r Reader) Matching(ctx context.Context, documents []bson.Raw) ([]bool, error) {
	const indexField = "_tap_mongodb_index"
	matches := make([]bool, len(documents))
	for start, end := 0, 0; start < len(documents); start = end {
		for size := 0; end < len(documents) && (end == start || size+len(documents[end]) < batchBytes); end++ {
			size += len(documents[end])
		}
		found, err := r.evaluate(ctx, documents[start:end], bson.M{"$mergeObjects": bson.A{"$row", bson.M{indexField: "$index"}}},
			bson.M{"$match": r.filter}, bson.M{"$project": bson.M{"_id": 0, indexField: 1}})
		if err != nil {
			return nil, err
		}
		for _, match := range found {
			matches[start+int(raw.Field(match, indexField).AsInt64())] = true
		}
	}
	return matches, nil
}

// Reshape returns the document of an event as the user's stages would have left
// it, had the server's lookup found it. It is nil if they drop it.
func (r Reader) Reshape(ctx context.Context, event *Event, stages Pipeline) (bson.Raw, error) {
	present := bson.M{"$mergeObjects": bson.A{bson.M{"$literal": event.Raw}, bson.M{"operationType": "update", "fullDocument": "$$ROOT"}}}
	shaped, err := r.aggregateAll(ctx, slices.Concat([]any{
		bson.M{"$match": bson.M{"_id": bson.M{"$eq": event.ID}}}, bson.M{"$replaceRoot": bson.M{"newRoot": present}},
	}, stages)...)
	if len(shaped) == 0 {
		return nil, err
	}
	return raw.Document(shaped[0], "fullDocument"), err
}
