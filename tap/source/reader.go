package source

import (
	"context"
	"encoding/hex"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Reader reads the documents of one collection that match a filter. It sees
// only what a majority has committed, and all that was written up to its time.
type Reader struct {
	client     *Client
	collection Collection
	filter     bson.D
	after      bson.Timestamp
}

// Reader returns a reader. A nil filter matches everything.
func (c *Client) Reader(collection Collection, filter bson.D, after bson.Timestamp) Reader {
	if !c.Server.Causal {
		after = bson.Timestamp{}
	}
	return Reader{c, collection, filter, after}
}

// Where returns a reader of the documents that also match this filter.
func (r Reader) Where(filter bson.D) Reader {
	r.filter = raw.And(r.filter, filter)
	return r
}

// Unfiltered returns a reader of all the collection's documents.
func (r Reader) Unfiltered() Reader {
	r.filter = nil
	return r
}

var (
	idAscending = bson.E{Key: "sort", Value: bson.M{"_id": 1}}
	idOnly      = bson.E{Key: "projection", Value: bson.M{"_id": 1}}
	noDocuments = bson.D{{Key: "_id", Value: bson.M{"$in": bson.A{}}}}
)

// readConcern reads what a majority has committed, at or after a time if it is not zero.
func readConcern(after bson.Timestamp) bson.E {
	concern := bson.D{{Key: "level", Value: "majority"}}
	if !after.IsZero() {
		concern = append(concern, bson.E{Key: "afterClusterTime", Value: after})
	}
	return bson.E{Key: "readConcern", Value: concern}
}

// pinned reports whether the server itself checks that each query reaches the
// same collection. A missing one would otherwise just look empty.
func (r Reader) pinned() bool { return r.collection.UUID != "" && !r.client.cannotPin.Load() }

func (r Reader) find(ctx context.Context, filter bson.D, options ...bson.E) (*cursor, error) {
	command := slices.Concat(bson.D{
		{Key: "find", Value: r.collection.Name}, {Key: "filter", Value: raw.And(r.filter, filter)}, readConcern(r.after),
	}, options)
	if len(r.filter) > 0 && (r.client.Server.Causal || r.client.Server.Standalone()) {
		// The server may read by the filter's index, and sort.
		command = append(command, bson.E{Key: "allowDiskUse", Value: true})
	}
	if !r.pinned() {
		return r.client.open(ctx, r.collection.Database, command)
	}
	uuid, _ := hex.DecodeString(r.collection.UUID)
	pin := bson.E{Key: "collectionUUID", Value: bson.Binary{Subtype: bson.TypeBinaryUUID, Data: uuid}}
	opened, err := r.client.open(ctx, r.collection.Database, append(command, pin))
	if isRefusal(err) || code(err) == codeUnauthorized {
		if opened, err = r.client.open(ctx, r.collection.Database, command); err == nil {
			r.client.cannotPin.Store(true)
		}
	}
	return opened, err
}

func (r Reader) findAll(ctx context.Context, filter bson.D, options ...bson.E) ([]bson.Raw, error) {
	return r.client.collect(ctx, func() (*cursor, error) { return r.find(ctx, filter, options...) })
}

func (r Reader) aggregate(ctx context.Context, stages ...any) (*cursor, error) {
	return r.client.open(ctx, r.collection.Database, bson.D{
		{Key: "aggregate", Value: r.collection.Name}, {Key: "pipeline", Value: stages},
		{Key: "cursor", Value: bson.M{"batchSize": firstBatchSize}}, {Key: "allowDiskUse", Value: true}, readConcern(r.after),
	})
}

func (r Reader) aggregateAll(ctx context.Context, stages ...any) ([]bson.Raw, error) {
	return r.client.collect(ctx, func() (*cursor, error) { return r.aggregate(ctx, stages...) })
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

// Top returns the field of the document that is skip places below the highest
// one matching the filter, or nil if there is none.
func (r Reader) Top(ctx context.Context, field string, filter bson.D, skip int) (bson.Raw, error) {
	return r.first(ctx, field, -1, filter, skip)
}

func (r Reader) first(ctx context.Context, field string, direction int, filter bson.D, skip int) (bson.Raw, error) {
	options := []bson.E{{Key: "sort", Value: bson.M{field: direction}}, {Key: "skip", Value: skip}, {Key: "limit", Value: 1}}
	if field == "_id" {
		options = append(options, idOnly)
	}
	found, err := r.findAll(ctx, filter, options...)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

func idOf(document bson.Raw) raw.Key { return raw.KeyOf(raw.Field(document, "_id")) }

// HighestIDs returns the highest _id of each class, lowest class first.
func (r Reader) HighestIDs(ctx context.Context) ([]raw.Key, error) {
	lowest, err := r.first(ctx, "_id", 1, nil, 0)
	var highest []raw.Key
	for filter := (bson.D{}); lowest != nil && err == nil; {
		var top bson.Raw
		if top, err = r.Top(ctx, "_id", filter, 0); top == nil {
			break
		}
		id := idOf(top)
		highest = slices.Insert(highest, 0, id)
		if id.Class() <= idOf(lowest).Class() {
			break
		}
		filter = bson.D{{Key: "$expr", Value: bson.M{"$lt": bson.A{"$_id", bson.M{"$literal": id.Class().Floor().Value()}}}}}
	}
	return highest, err
}

// Holds reports whether any _id is of this class.
func (r Reader) Holds(ctx context.Context, class raw.Class) (bool, error) {
	highest, err := r.HighestIDs(ctx)
	return slices.ContainsFunc(highest, func(id raw.Key) bool { return id.Class() == class }), err
}

// Sample calls each for up to count documents from one end of the _id order, so
// that the same data gives the same sample. A view gives its first rows.
func (r Reader) Sample(ctx context.Context, count int, newest bool, each func(bson.Raw)) error {
	options := []bson.E{{Key: "limit", Value: count}, {Key: "batchSize", Value: count}}
	if !r.collection.Computed() {
		options = append(options, bson.E{Key: "sort", Value: bson.M{"_id": map[bool]int{false: 1, true: -1}[newest]}})
	}
	// One batch bounds the sample in bytes too.
	documents, err := r.findAll(ctx, nil, append(options, bson.E{Key: "singleBatch", Value: true})...)
	for _, document := range documents {
		each(document)
	}
	return err
}
