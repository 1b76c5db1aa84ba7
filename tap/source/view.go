package source

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// ScanRows reads a view or time series in the server's order. Such a read has
// no place to resume from: after a transient error it calls restart, and
// begins again.
func (r Reader) ScanRows(ctx context.Context, search bson.D, restart func() error, each BatchFunc) error {
	r.search = search
	release, err := r.slots.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	return r.readRows(ctx, restart, each)
}

// readRows runs the stages over the matching rows.
func (r Reader) readRows(ctx context.Context, restart func() error, each BatchFunc, stages ...any) error {
	const maxRestarts = 5 // a long read would otherwise use up the time limit
	command := r.aggregation(append([]any{bson.M{"$match": raw.And(r.filter, r.search)}}, stages...)...)
	starts := 0
	attempt := func(progressed func()) error {
		opened, err := r.open(ctx, command, r.accessToRows()...)
		if err != nil {
			return err
		}
		if starts++; starts <= maxRestarts {
			defer progressed()
		}
		if err := restart(); err != nil {
			opened.close()
			return err
		}
		return opened.drain(ctx, each)
	}
	err := r.client.retry(ctx, attempt)
	if lostSnapshot(err) {
		r.noSnapshot = true
		return r.client.retry(ctx, attempt)
	}
	return err
}

// RowIDs has the server go through a view or time series. It returns the
// classes of its _ids, and calls repeated for those that stand more than once.
func (r Reader) RowIDs(ctx context.Context, search bson.D, repeated func(id bson.RawValue)) (classes raw.ClassSet, err error) {
	r.search = search
	note := func(groups []bson.Raw, _ bool) error {
		for _, group := range groups {
			id := raw.Field(group, "some")
			if classes = classes.With(raw.ClassOf(id.Type)); group.Lookup("_id", "repeated").Type == bson.TypeArray {
				repeated(id)
			}
		}
		return nil
	}
	err = r.readRows(ctx, func() error { return nil }, note,
		bson.M{"$group": bson.M{"_id": "$_id", "rows": bson.M{"$sum": 1}}},
		bson.M{"$group": bson.M{
			"_id":  bson.M{"type": bson.M{"$type": "$_id"}, "repeated": bson.M{"$cond": bson.A{bson.M{"$gt": bson.A{"$rows", 1}}, bson.A{"$_id"}, false}}},
			"some": bson.M{"$first": "$_id"},
		}})
	return classes, err
}
