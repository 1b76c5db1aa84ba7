package source

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// shardedCursorAge is when a scan through mongos opens a new cursor. A primary
// may step down under a cursor, and a secondary does not keep a moved chunk's
// documents for one that is older than orphanCleanupDelaySecs.
const shardedCursorAge = 20 * time.Second

// BatchFunc takes one batch of a read. more is false for the last. An error
// ends the read, and is returned as it is.
type BatchFunc func(documents []bson.Raw, more bool) error

// Query is what a scan reads.
type Query struct {
	IDs raw.Range
	// Search, if set, is a filter on the replication key. Its index may be walked, since a key only moves ahead in it.
	Search bson.D
	// Only, if set, narrows the reader's filter.
	Only bson.D
	// ByFilterIndex lets the server choose the index for the reader's filter.
	ByFilterIndex bool
	// DocumentBytes, if known, is their mean size. It spares the first batch from being too short or too long.
	DocumentBytes int
}

// Scan reads a range in _id order, under the collection's collation. It sees
// every document that matches from its start to its end. A lost cursor,
// connection or primary reopens after the last _id.
func (r Reader) Scan(ctx context.Context, query Query, each BatchFunc) error {
	r.filter, r.search, r.byFilterIndex = raw.And(r.filter, query.Only), query.Search, query.ByFilterIndex
	firstBatch := firstBatchSize
	if query.DocumentBytes > 0 {
		firstBatch = batchLength(r.client.batchBytes(), query.DocumentBytes)
	}
	return r.scan(ctx, query.IDs, each, bson.E{Key: "batchSize", Value: firstBatch})
}

// ScanIDs is Scan for the _ids alone, which the index can answer.
func (r Reader) ScanIDs(ctx context.Context, ids raw.Range, each BatchFunc) error {
	return r.scan(ctx, ids, each, idOnly, bson.E{Key: "batchSize", Value: listedIDs})
}

// scan retries only the fetching of a batch, and moves past a batch only once
// it was taken. So no error, from either side, can skip one.
func (r Reader) scan(ctx context.Context, ids raw.Range, each BatchFunc, options ...bson.E) error {
	release, err := r.slots.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	s := &scanner{reader: r, left: ids, options: append(options, idAscending)}
	defer s.close()
	for {
		documents, err := s.next(ctx)
		if err == nil {
			err = each(documents, s.more())
		}
		if err != nil || !s.more() {
			return err
		}
		if len(documents) > 0 {
			s.left = s.left.Past(idOf(documents[len(documents)-1]))
		}
	}
}

// scanner fetches the batches of one range.
type scanner struct {
	reader  Reader
	left    raw.Range
	options []bson.E

	documents  *cursor // nil until it is opened, and after a failure
	matches    *cursor // of _ids, if an index finds them; documents then reads one batch of them
	duplicates duplicateFinder
	openedAt   time.Time
	opens      int
}

var errLookAgain = errors.New("the range is to be opened again")

func (s *scanner) next(ctx context.Context) (documents []bson.Raw, err error) {
	if s.reader.client.Server.Sharded && time.Since(s.openedAt) > shardedCursorAge {
		s.close()
	}
	err = s.reader.client.retry(ctx, func(func()) error {
		for {
			if documents, err = s.fetch(ctx); err != nil {
				s.close()
			}
			if !errors.Is(err, errLookAgain) {
				return err
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return s.duplicates.check(ctx, documents)
}

func (s *scanner) fetch(ctx context.Context) (documents []bson.Raw, err error) {
	fresh := s.documents == nil
	switch {
	case fresh:
		err = s.open(ctx)
	case !s.documents.more():
		err = s.openNextMatches(ctx)
	}
	if err == nil {
		documents, err = s.documents.next(ctx)
	}
	switch {
	case lostSnapshot(err) && !s.reader.noSnapshot:
		s.reader.noSnapshot = true
		return nil, errLookAgain
	case err == nil && fresh && s.opens == 1 && len(documents) == 0 && !s.more() && !s.reader.pinned():
		// A collection that is away for a moment gives an empty result, not an error.
		return nil, errLookAgain
	}
	return documents, err
}

func (s *scanner) open(ctx context.Context) (err error) {
	r := s.reader
	if s.opens++; s.opens > 1 {
		if err := r.Verify(ctx); err != nil {
			return err
		}
	}
	ids := r.idFilter(r.startOf(s.left))
	s.duplicates, s.openedAt = duplicateFinder{reader: r, skip: s.left.After}, time.Now()
	if s.matches, err = r.listMatches(ctx, ids); s.matches != nil {
		return s.openNextMatches(ctx)
	} else if err != nil {
		return err
	}
	s.documents, err = r.findByID(ctx, raw.And(r.search, ids), s.options...)
	return err
}

func (s *scanner) openNextMatches(ctx context.Context) error {
	matches, err := s.matches.next(ctx)
	if err != nil {
		return err
	}
	ids := make([]bson.RawValue, len(matches))
	for i, match := range matches {
		ids[i] = raw.Field(match, matchField)
	}
	if s.documents != nil {
		s.documents.close()
	}
	s.documents, err = s.reader.findByID(ctx, idIn(ids), s.options...)
	return err
}

func (s *scanner) more() bool { return s.documents.more() || (s.matches != nil && s.matches.more()) }

func (s *scanner) close() {
	for _, opened := range []*cursor{s.documents, s.matches} {
		if opened != nil {
			opened.close()
		}
	}
	s.documents, s.matches = nil, nil
}
