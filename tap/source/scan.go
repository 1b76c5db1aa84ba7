package source

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// BatchFunc takes one batch of a read. more is false for the last. An error
// ends the read, and is returned as it is.
type BatchFunc func(documents []bson.Raw, more bool) error

// Scan reads a range in _id order, under the collection's collation. A lost
// cursor, connection or primary reopens after the last _id.
func (r Reader) Scan(ctx context.Context, ids raw.Range, each BatchFunc) error {
	return r.scan(ctx, ids, each)
}

// ScanIDs is Scan for the _ids alone, which the index can answer.
func (r Reader) ScanIDs(ctx context.Context, ids raw.Range, each BatchFunc) error {
	return r.scan(ctx, ids, each, idOnly)
}

var errLookAgain = errors.New("the range looks empty")

func (r Reader) scan(ctx context.Context, ids raw.Range, each BatchFunc, options ...bson.E) error {
	release, err := r.client.slots.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	options = append(options, idAscending, bson.E{Key: "batchSize", Value: firstBatchSize})

	opens := 0
	attempt := func(progressed func()) error {
		if opens++; opens > 1 {
			if err := r.Verify(ctx); err != nil {
				return err
			}
		}
		opened, err := r.find(ctx, r.startOf(ids).IDFilter(), options...)
		if err != nil {
			return err
		}
		twins, first := twinFinder{Reader: r, skip: ids.After}, true
		return opened.drain(ctx, func(documents []bson.Raw, more bool) error {
			// A collection that is away for a moment gives an empty result, not an error.
			if first && opens == 1 && len(documents) == 0 && !more && !r.pinned() {
				return errLookAgain
			}
			first = false
			if documents, err = twins.check(ctx, documents); err != nil {
				return err
			}
			if len(documents) > 0 {
				ids = ids.Past(idOf(documents[len(documents)-1]))
				progressed()
			}
			return each(documents, more)
		})
	}
	if err = r.client.retry(ctx, attempt); errors.Is(err, errLookAgain) {
		return r.client.retry(ctx, attempt)
	}
	return err
}
