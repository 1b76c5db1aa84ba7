package source

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Sample calls each for up to count documents from one end of the _id order, so
// that the same data gives the same sample. A view gives its first rows.
func (r Reader) Sample(ctx context.Context, count int, newest bool, each func(bson.Raw)) error {
	return r.sample(ctx, count, "_id", newest, each)
}

// SampleByAge is Sample, but in the stored order where _ids do not grow with time.
// It reports whether the sample is surely all that there is.
func (r Reader) SampleByAge(ctx context.Context, count int, newest bool, each func(bson.Raw)) (isAll bool, err error) {
	order := "_id"
	if server := r.client.Server; !r.collection.Computed() && len(r.filter) == 0 && !server.Sharded && (server.Causal || server.Standalone()) {
		lowest, err := r.first(ctx, "_id", 1, nil, 0)
		if err != nil {
			return false, err
		}
		if lowest != nil && raw.Point(idOf(lowest).Value()) == (raw.Range{}) {
			order = "$natural"
		}
	}
	found := 0
	err = r.sample(ctx, count, order, newest, func(document bson.Raw) {
		found++
		each(document)
	})
	if err != nil || found == count {
		return false, err
	}
	// A batch also ends before a document that does not fit.
	more, err := r.findAll(ctx, nil, idOnly, bson.E{Key: "skip", Value: found}, bson.E{Key: "limit", Value: 1})
	return len(more) == 0, err
}

func (r Reader) sample(ctx context.Context, count int, order string, newest bool, each func(bson.Raw)) error {
	// One batch bounds the sample in bytes too.
	options := []bson.E{{Key: "limit", Value: count}, {Key: "batchSize", Value: count}}
	if !r.collection.Computed() {
		options = append(options, bson.E{Key: "sort", Value: bson.M{order: map[bool]int{false: 1, true: -1}[newest]}})
	}
	documents, _, err := r.client.firstBatch(ctx, func() (*cursor, error) { return r.open(ctx, r.query(nil, options...), access{}) })
	for _, document := range documents {
		each(document)
	}
	return err
}

// Peek returns up to count matching documents, in one batch, from the low (1) or
// high (-1) end of the _id order, or in any order (0). It returns none if the
// server refuses the query or passes the time limit; a scan reports such a fault itself.
func (c *Client) Peek(ctx context.Context, collection Collection, filter bson.D, end, count int, limit time.Duration) (documents []bson.Raw, err error) {
	command := bson.D{
		{Key: "find", Value: collection.Name}, {Key: "filter", Value: raw.And(filter)}, {Key: "limit", Value: count},
		{Key: "batchSize", Value: count}, {Key: "maxTimeMS", Value: limit.Milliseconds()},
	}
	if end != 0 && !collection.Computed() {
		command = append(command, bson.E{Key: "sort", Value: bson.M{"_id": end}})
	}
	documents, _, err = c.firstBatch(ctx, func() (*cursor, error) { return c.open(ctx, collection.Database, command) })
	if code(err) != 0 || errors.Is(err, ErrUnauthorized) {
		return nil, nil
	}
	return documents, err
}
