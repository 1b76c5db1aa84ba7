package source

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// startOf begins a sharded scan at the last _id, not after it, so that a duplicate of that _id shows.
func (r Reader) startOf(ids raw.Range) raw.Range {
	if r.client.Server.Sharded && !ids.After.IsZero() {
		return raw.Range{From: ids.After, Through: ids.Through}
	}
	return ids
}

// duplicateFinder finds an _id that two shards hold, which is possible when the
// shard key is another field. Sorted by _id, the two are neighbours.
type duplicateFinder struct {
	reader         Reader
	skip           raw.Key // was read before this cursor
	previous, text []byte
}

func (d *duplicateFinder) check(ctx context.Context, documents []bson.Raw) ([]bson.Raw, error) {
	if !d.reader.client.Server.Sharded {
		return documents, nil
	}
	kept := documents[:0]
	for _, document := range documents {
		id := raw.Field(document, "_id")
		d.text = raw.AppendIdentity(d.text[:0], id)
		switch {
		case slices.Equal(d.text, d.previous):
			if err := d.reader.confirmSingle(ctx, id); err != nil {
				return nil, err
			}
		case d.skip.IsZero() || !slices.Equal(d.text, raw.AppendIdentity(nil, d.skip.Value())):
			kept = append(kept, document)
		}
		d.previous, d.text, d.skip = d.text, d.previous, raw.Key{}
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
			"give each of them an _id of its own", len(found), raw.Describe(id))
	}
	return err
}
