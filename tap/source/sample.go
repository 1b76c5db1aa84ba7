package source

import (
	"context"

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
	documents, err := r.firstBatch(ctx, nil, options...)
	for _, document := range documents {
		each(document)
	}
	return err
}

// firstBatch stands in for the option singleBatch, which a view does not take.
func (r Reader) firstBatch(ctx context.Context, filter bson.D, options ...bson.E) (documents []bson.Raw, err error) {
	err = r.client.retry(ctx, func(func()) error {
		opened, err := r.open(ctx, r.query(filter, options...), access{})
		if err != nil {
			return err
		}
		defer opened.close()
		documents, err = opened.next(ctx)
		return err
	})
	return documents, err
}

// Bytes returns the size of the whole collection, or 0 if the server does not tell.
func (r Reader) Bytes(ctx context.Context) int64 { return r.client.Bytes(ctx, r.collection) }
