package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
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
	release, err := r.client.acquire(ctx)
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

// startOf begins a sharded scan at the last _id, not after it, so that a twin of that _id shows.
func (r Reader) startOf(ids raw.Range) raw.Range {
	if r.client.Server.Sharded && !ids.After.IsZero() {
		return raw.Range{From: ids.After, Through: ids.Through}
	}
	return ids
}

// twinFinder finds an _id that two shards hold, which is possible when the
// shard key is another field. Sorted by _id, the two are neighbours.
type twinFinder struct {
	Reader
	skip           raw.Key // was read before this cursor
	previous, text []byte
}

func (t *twinFinder) check(ctx context.Context, documents []bson.Raw) ([]bson.Raw, error) {
	if !t.client.Server.Sharded {
		return documents, nil
	}
	kept := documents[:0]
	for _, document := range documents {
		id := raw.Field(document, "_id")
		t.text = record.AppendIdentity(t.text[:0], id)
		switch {
		case slices.Equal(t.text, t.previous):
			if err := t.confirmSingle(ctx, id); err != nil {
				return nil, err
			}
		case t.skip.IsZero() || !slices.Equal(t.text, record.AppendIdentity(nil, t.skip.Value())):
			kept = append(kept, document)
		}
		t.previous, t.text, t.skip = t.text, t.previous, raw.Key{}
	}
	return kept, nil
}

// confirmSingle looks at all shards at one instant, since a document that is
// moving between two can be seen on both.
func (r Reader) confirmSingle(ctx context.Context, id bson.RawValue) error {
	find := func(level string) ([]bson.Raw, error) {
		return r.client.collect(ctx, func() (*cursor, error) {
			return r.client.openOnPrimary(ctx, r.collection.Database, bson.D{
				{Key: "find", Value: r.collection.Name}, {Key: "filter", Value: bson.M{"_id": bson.M{"$eq": id}}},
				idOnly, {Key: "readConcern", Value: bson.M{"level": level}},
			})
		})
	}
	found, err := find("snapshot")
	if isRefusal(err) {
		found, err = find("majority")
	}
	if len(found) > 1 {
		return fmt.Errorf("%d shards hold a document with _id %s, and the target can keep only one; "+
			"give each of them an _id of its own", len(found), record.Describe(id))
	}
	return err
}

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
	r = r.Unfiltered()
	if ids.Through.IsZero() {
		top, err := r.Top(ctx, "_id", nil, 0)
		if top == nil {
			return []raw.Range{ids}, 0, err
		}
		ids.Through = idOf(top)
	}
	points, err := r.findAll(ctx, ids.IDFilter(), idAscending, idOnly,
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
		bson.M{"$sort": bson.M{"_id": 1}}, bson.M{"$limit": sampleIDs}, bson.M{"$match": ids.IDFilter()})
	if isRefusal(err) {
		return nil, listedIDs, nil // the range is read whole
	}
	if err == nil {
		documents, err = r.client.Count(ctx, r.collection)
	}
	return points, max(listedIDs, documents*int64(len(points))/sampleIDs), err
}
