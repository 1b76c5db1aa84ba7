package output

import (
	"context"
	"errors"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/state"
)

// ErrIDClash means that strings which were written plainly now need quotes.
var ErrIDClash = errors.New("the collection now holds ids of a type that some of its string ids read like")

// IDClasses tells which classes of _id a collection holds.
type IDClasses interface {
	Holds(ctx context.Context, class raw.Class) (bool, error)
}

// quoting holds the classes whose lookalike string ids are quoted, and those whose are not.
type quoting struct{ quoted, plain raw.ClassSet }

// quote settles a row's object_id. A string that reads like an id of another
// class is quoted only if the collection holds that class. Each such decision
// is made when it is first needed, and kept in the bookmark.
func (s *Stream) quote(ctx context.Context, row *record.Row, ids IDClasses) error {
	decided := s.quoting.Load()
	switch class := raw.ClassOf(row.ID.Type); {
	case decided.plain.Has(class):
		return errors.Join(ErrIDClash, s.Commit(ctx, state.QuotingDecided{Class: class, Quoted: true}))
	case s.inPart && class != raw.String && !decided.quoted.Has(class):
		// Another part may have found no such id. The merge then sees the clash.
		if err := s.Commit(ctx, state.QuotingDecided{Class: class, Quoted: true}); err != nil {
			return err
		}
	}
	like := record.Lookalike(row.ID)
	if like != raw.Other && !(decided.quoted | decided.plain).Has(like) {
		held, err := ids.Holds(ctx, like)
		if err == nil {
			err = s.Commit(ctx, state.QuotingDecided{Class: like, Quoted: held})
		}
		if err != nil {
			return err
		}
		decided = s.quoting.Load()
	}
	row.QuoteID = decided.quoted.Has(like)
	return nil
}
