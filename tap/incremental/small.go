package incremental

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/output"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

const (
	// A collection is small if it has no more than this many documents. Its first scan then needs
	// no leave to open a cursor, unless they have more bytes than this.
	smallDocuments = 100
	smallBytes     = 256 << 10
)

// small answers the planner's questions from a list of all a collection's _ids.
type small struct {
	*source.Reader
	documents []bson.Raw // of just an _id, in order
}

// IfSmall lists a collection's _ids, and returns a reader that needs no other
// query to plan an increment. It returns nil for a collection that is not small.
func IfSmall(ctx context.Context, out *output.Stream, reader *source.Reader) (Reader, error) {
	b, stream := out.Bookmark(), out.Plan
	if !stream.Collection.Exists() || stream.Collection.Computed() || stream.KeyPath != nil || stream.Filtered() || len(b.Ranges)+len(b.Rescans) > 0 ||
		b.Census.Estimate > smallDocuments {
		return nil, nil
	}
	documents, bytes, isAll, err := reader.ListIDs(ctx, smallDocuments, b.Snapshot.IsDue())
	// Only the server can order other ids.
	if err != nil || !isAll || bytes > smallBytes || slices.ContainsFunc(documents, func(d bson.Raw) bool { return raw.Point(idOf(d)) == raw.Range{} }) {
		return nil, err
	}
	if b.Snapshot.IsDue() {
		reader = reader.Unbounded()
	}
	return small{reader, documents}, nil
}

func idOf(document bson.Raw) bson.RawValue { return raw.Field(document, "_id") }

func (s small) within(ids raw.Range) []bson.Raw {
	return slices.DeleteFunc(slices.Clone(s.documents), func(document bson.Raw) bool { return !ids.Holds(idOf(document)) })
}

func (s small) HighestIDs(context.Context) (highest []raw.Key, err error) {
	for i, document := range s.documents {
		if id := raw.KeyOf(idOf(document)); i+1 == len(s.documents) || raw.ClassOf(idOf(s.documents[i+1]).Type) != id.Class() {
			highest = append(highest, id)
		}
	}
	return highest, nil
}

func (s small) TopID(_ context.Context, ids raw.Range, skip int) (top raw.Key, err error) {
	if found := s.within(ids); skip < len(found) {
		top = raw.KeyOf(idOf(found[len(found)-1-skip]))
	}
	return top, nil
}

func (s small) ScanIDs(_ context.Context, ids raw.Range, each source.BatchFunc) error {
	return each(s.within(ids), false)
}

func (s small) CountIDs(_ context.Context, ids raw.Range) (int64, error) {
	return int64(len(s.within(ids))), nil
}

func (s small) Estimate(context.Context) (count int64, hasOrphans bool, err error) {
	return int64(len(s.documents)), false, nil
}

// CatchUp has nothing to do: a majority had all that was listed.
func (s small) CatchUp(context.Context) error { return nil }
