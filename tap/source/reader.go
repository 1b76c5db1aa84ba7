package source

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Reader reads the documents of one collection that match a filter. It sees
// only what a majority has committed, and all that was written up to its time.
type Reader struct {
	client     *Client
	slots      slots
	collection Collection
	after      bson.Timestamp

	filter        bson.D // the user's
	search        bson.D // on the replication key
	byFilterIndex bool
	noSnapshot    bool // reading at one point in time has failed
}

// Reader returns a reader. A nil filter matches everything.
func (c *Client) Reader(collection Collection, filter bson.D, after bson.Timestamp) *Reader {
	if !c.Server.Causal {
		after = bson.Timestamp{}
	}
	return &Reader{client: c, slots: c.slots, collection: collection, filter: filter, after: after}
}

// ForChangeStream returns a reader whose scans take turns with the change streams, not with other scans.
func (r Reader) ForChangeStream() *Reader {
	r.slots = r.client.logSlots
	return &r
}

// Unbounded returns a reader whose scans wait for no others, for a collection that is known to be small.
func (r Reader) Unbounded() *Reader {
	r.slots = make(slots, 1)
	return &r
}

// Collection returns what it reads.
func (r Reader) Collection() Collection { return r.collection }

// CatchUp has later reads see all that has been written so far.
func (r *Reader) CatchUp(ctx context.Context) error {
	now, err := r.client.Now(ctx)
	if r.client.Server.Causal && err == nil {
		r.after = now.Cluster
	}
	return err
}

func (r Reader) unfiltered() Reader {
	r.filter, r.search = nil, nil
	return r
}

var (
	idAscending = bson.E{Key: "sort", Value: bson.M{"_id": 1}}
	idOnly      = bson.E{Key: "projection", Value: bson.M{"_id": 1}}
	noDocuments = idIn([]bson.RawValue{})
)

func idIn(ids []bson.RawValue) bson.D { return bson.D{{Key: "_id", Value: bson.M{"$in": ids}}} }

// idFilter returns the query for a range of _ids. DocumentDB's elastic clusters have no $expr.
func (r Reader) idFilter(ids raw.Range) bson.D {
	if server := r.client.Server; server.Sharded && !server.Causal {
		return ids.IDFilterByType()
	}
	return ids.IDFilter()
}

func (r Reader) query(filter bson.D, options ...bson.E) bson.D {
	command := slices.Concat(bson.D{{Key: "find", Value: r.collection.Name}, {Key: "filter", Value: raw.And(r.filter, filter)}}, options)
	if len(r.filter) > 0 && (r.client.Server.Causal || r.client.Server.Standalone()) {
		// A filter that takes no hint is read by its own index, and sorted.
		command = append(command, bson.E{Key: "allowDiskUse", Value: true})
	}
	return command
}

// findByID misses no document that matches throughout.
func (r Reader) findByID(ctx context.Context, filter bson.D, options ...bson.E) (*cursor, error) {
	return r.open(ctx, r.query(filter, options...), r.accessByID()...)
}

// findAll leaves the plan to the server.
func (r Reader) findAll(ctx context.Context, filter bson.D, options ...bson.E) ([]bson.Raw, error) {
	return r.client.collect(ctx, func() (*cursor, error) { return r.open(ctx, r.query(filter, options...), access{}) })
}

func (r Reader) aggregation(stages ...any) bson.D { return r.aggregationIn(firstBatchSize, stages) }

func (r Reader) aggregationIn(firstBatch int, stages []any) bson.D {
	return bson.D{
		{Key: "aggregate", Value: r.collection.Name}, {Key: "pipeline", Value: stages},
		{Key: "cursor", Value: bson.M{"batchSize": firstBatch}}, {Key: "allowDiskUse", Value: true},
	}
}

func (r Reader) aggregateAll(ctx context.Context, stages ...any) ([]bson.Raw, error) {
	return r.client.collect(ctx, func() (*cursor, error) { return r.open(ctx, r.aggregation(stages...), access{}) })
}

// count returns the number of documents that come out of the stages.
func (r Reader) count(ctx context.Context, ways []access, stages []any, options ...bson.E) (int64, error) {
	command := append(r.aggregation(append(stages, bson.M{"$count": "n"})...), options...)
	found, err := r.client.collect(ctx, func() (*cursor, error) { return r.open(ctx, command, ways...) })
	if len(found) == 0 {
		return 0, err
	}
	return raw.Field(found[0], "n").AsInt64(), err
}

// CountIDs counts all the documents whose _id is in a range.
func (r Reader) CountIDs(ctx context.Context, ids raw.Range) (int64, error) {
	return r.count(ctx, r.accessByID(), []any{bson.M{"$match": raw.And(r.idFilter(ids))}})
}

// Estimate returns the server's quick count of all the collection's documents,
// and whether that may include the leftovers of chunk migrations.
func (r Reader) Estimate(ctx context.Context) (count int64, hasOrphans bool, err error) {
	count, err = r.client.Count(ctx, r.collection)
	return count, r.client.Server.Sharded, err
}

// Probe checks that the collection and the filter may be used. It reads nothing.
func (r Reader) Probe(ctx context.Context) error {
	_, err := r.findAll(ctx, noDocuments)
	return err
}

// Verify returns ErrCollectionChanged if the reads so far may have reached
// another collection, or none.
func (r Reader) Verify(ctx context.Context) error {
	if r.pinned() {
		return nil
	}
	now, err := r.client.Refresh(ctx, r.collection)
	if err == nil && (!now.Exists() || now.UUID != r.collection.UUID) {
		return ErrCollectionChanged
	}
	return err
}
