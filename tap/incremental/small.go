package incremental

import (
	"context"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

const (
	// A collection is small if it has no more than this many documents. Its first scan then needs
	// no leave to open a cursor, unless they have more bytes than this.
	smallDocuments = 100
	smallBytes     = 256 << 10
	// listedTogether is how many collections share a query. Atlas's free tier takes 50 stages.
	listedTogether = 40
)

// small answers the planner's questions from a list of all a collection's _ids.
type small struct {
	*source.Reader
	documents []bson.Raw // of just an _id, in order
}

// MayBeSmall reports whether a stream is worth listing.
func MayBeSmall(out *output.Stream) bool {
	b, stream := out.Bookmark(), out.Plan
	return stream.Method == config.Incremental && stream.Collection.Exists() && !stream.Collection.Computed() && stream.KeyPath == nil &&
		!stream.Filtered() && len(b.Ranges)+len(b.Rescans) == 0 && b.Census.Estimate <= smallDocuments
}

// Lister lists the _ids of collections that may be small, as of a time.
type Lister struct {
	Client *source.Client
	After  bson.Timestamp
	// Queries is how many it may run at once.
	Queries int

	listings map[*output.Stream]source.Listing
}

// ListTogether lists many streams to a query, where it can. IfSmall asks for the others one by one, and reports any error.
func (l *Lister) ListTogether(ctx context.Context, streams []*output.Stream) {
	type kind struct {
		database string
		isDue    bool
	}
	alike := map[kind][]*output.Stream{}
	for _, s := range streams {
		if of := (kind{s.Plan.Collection.Database, s.Bookmark().Snapshot.IsDue()}); l.Client.MayListTogether(s.Plan.Collection) {
			alike[of] = append(alike[of], s)
		}
	}
	l.listings = map[*output.Stream]source.Listing{}
	var mutex sync.Mutex
	var group errgroup.Group
	group.SetLimit(l.Queries)
	for of, all := range alike {
		for together := range slices.Chunk(all, listedTogether) {
			group.Go(func() error {
				listings, _ := l.list(ctx, together)
				mutex.Lock()
				defer mutex.Unlock()
				for i, listing := range listings {
					// A snapshot may end in a sweep, so it must be sure that an empty collection is there.
					if !of.isDue || len(listing.Documents) > 0 {
						l.listings[together[i]] = listing
					}
				}
				return nil
			})
		}
	}
	_ = group.Wait()
}

func (l *Lister) list(ctx context.Context, streams []*output.Stream) ([]source.Listing, error) {
	var others []source.Collection
	for _, s := range streams[1:] {
		others = append(others, s.Plan.Collection)
	}
	return l.reader(streams[0]).ListIDs(ctx, others, smallDocuments+1, streams[0].Bookmark().Snapshot.IsDue())
}

func (l *Lister) reader(s *output.Stream) *source.Reader {
	return l.Client.Reader(s.Plan.Collection, nil, l.After)
}

// IfSmall returns a reader that needs no other query to plan an increment, or nil for a collection that is not small.
func (l *Lister) IfSmall(ctx context.Context, out *output.Stream) (Reader, error) {
	listing, isListed := l.listings[out]
	if !isListed {
		alone, err := l.list(ctx, []*output.Stream{out})
		if alone == nil {
			return nil, err
		}
		listing = alone[0]
	}
	// Only the server can order other ids.
	if len(listing.Documents) > smallDocuments || listing.Bytes > smallBytes ||
		slices.ContainsFunc(listing.Documents, func(d bson.Raw) bool { return raw.Point(idOf(d)) == raw.Range{} }) {
		return nil, nil
	}
	if out.Bookmark().Snapshot.IsDue() {
		return small{l.reader(out).Unbounded(), listing.Documents}, nil
	}
	return small{l.reader(out), listing.Documents}, nil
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
