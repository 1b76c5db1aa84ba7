package source

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Listing is the start of a collection's _ids.
type Listing struct {
	// Documents have just an _id, and are in order.
	Documents []bson.Raw
	// Bytes is the size of the whole documents, if that was asked for.
	Bytes int64
}

// MayListTogether reports whether a collection can share a query of ListIDs. All of them get the first one's collation.
func (c *Client) MayListTogether(collection Collection) bool {
	return collection.Uncollated && !collection.Clustered && !c.Server.Sharded && (c.Server.Causal || c.Server.Standalone())
}

// ListIDs lists up to count _ids of the reader's collection, and then of each of
// some others in its database. It returns nil if the server refuses, or is slow to add up the bytes.
//
// The others are read by name: one that has just been dropped looks empty.
func (r Reader) ListIDs(ctx context.Context, others []Collection, count int, withBytes bool) ([]Listing, error) {
	list := func(fields bson.M) []any {
		if withBytes {
			fields["bytes"] = bson.M{"$bsonSize": "$$ROOT"}
		}
		return []any{bson.M{"$sort": byID}, bson.M{"$limit": count}, bson.M{"$project": fields}}
	}
	stages := list(bson.M{"_id": 1})
	for i, other := range others {
		stages = append(stages, bson.M{"$unionWith": bson.M{"coll": other.Name, "pipeline": list(bson.M{"of": bson.M{"$literal": 1 + i}})}})
	}
	command := r.aggregationIn(1+count*(1+len(others)), stages)
	if withBytes {
		command = append(command, bson.E{Key: "maxTimeMS", Value: 200})
	}
	documents, err := r.client.collect(ctx, func() (*cursor, error) { return r.open(ctx, command, access{}) })
	if isRefusal(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	listings := make([]Listing, 1+len(others))
	for _, document := range documents {
		of, _ := raw.Field(document, "of").AsInt64OK()
		size, _ := raw.Field(document, "bytes").AsInt64OK()
		listings[of] = Listing{append(listings[of].Documents, document), listings[of].Bytes + size}
	}
	return listings, nil
}
