package source

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// ScanRows reads a view or time series in the server's order. Such a read has
// no place to resume from: after a transient error it calls restart, and
// begins again.
func (r Reader) ScanRows(ctx context.Context, restart func() error, each BatchFunc) error {
	release, err := r.client.slots.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	const maxRestarts = 5 // a long read would otherwise use up the time limit
	starts := 0
	return r.client.retry(ctx, func(progressed func()) error {
		opened, err := r.aggregate(ctx, bson.M{"$match": raw.And(r.filter)})
		if err == nil {
			if starts++; starts <= maxRestarts {
				defer progressed()
			}
			if err = restart(); err != nil {
				opened.close()
				return err
			}
			err = opened.drain(ctx, each)
		}
		return err
	})
}

// RowIDs has the server go through a view or time series. It returns the
// classes of its _ids, and the _ids that stand more than once.
func (r Reader) RowIDs(ctx context.Context) (classes raw.ClassSet, repeated []bson.RawValue, err error) {
	groups, err := r.aggregateAll(ctx,
		bson.M{"$match": raw.And(r.filter)},
		bson.M{"$group": bson.M{"_id": "$_id", "rows": bson.M{"$sum": 1}}},
		bson.M{"$group": bson.M{
			"_id":  bson.M{"type": bson.M{"$type": "$_id"}, "repeated": bson.M{"$cond": bson.A{bson.M{"$gt": bson.A{"$rows", 1}}, bson.A{"$_id"}, false}}},
			"some": bson.M{"$first": "$_id"},
		}})
	for _, group := range groups {
		id := raw.Field(group, "some")
		classes = classes.With(raw.ClassOf(id.Type))
		if group.Lookup("_id", "repeated").Type == bson.TypeArray {
			repeated = append(repeated, id)
		}
	}
	return classes, repeated, err
}
