package snapshot

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/state"
)

// scanRows reads a view or time series. Its rows come in no order, so progress
// is recorded only at the end.
func (s *Scanner) scanRows(ctx context.Context, reader Reader) error {
	keys, err := s.newRowKeys(ctx, reader)
	if err != nil {
		return err
	}
	buffer, sums := s.Out.NewBuffer(keys, s.MayUseFiles), s.newSummer()
	defer buffer.Discard()
	restart := func() error {
		clear(keys.copies)
		sums.Take()
		return buffer.Flush(ctx)
	}
	err = reader.ScanRows(ctx, raw.And(s.Search, s.Out.Bookmark().RescanFilter()), restart, func(documents []bson.Raw, _ bool) error {
		for _, document := range documents {
			row := record.ScannedRow(document, 0)
			row.Suffix = keys.suffix(row)
			if sums.Skips(document) {
				continue
			}
			err := buffer.Add(ctx, &row)
			sums.Add(document)
			if err == nil && buffer.Full() {
				err = buffer.Flush(ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return buffer.Flush(ctx, sums.Take(), state.RangeDone{Range: state.IDOf(s.Out.Bookmark().Ranges[0])})
}

// rowKeys keeps rows that lack or repeat an _id from overwriting each other.
// Their object_id gets a hash of the row, and identical rows a number too. Only
// such rows take memory.
type rowKeys struct {
	mask        *record.Mask
	classes     raw.ClassSet
	repeated    map[uint64]struct{} // hashes of _ids
	allRepeated bool                // the server's idea of equal ids may not be ours
	allHashed   bool                // rows of other runs may have the same _id
	copies      map[uint64]int
	text        []byte
}

func (s *Scanner) newRowKeys(ctx context.Context, reader Reader) (*rowKeys, error) {
	collection := reader.Collection()
	keys := &rowKeys{
		mask: s.Out.Plan.Format.Mask, repeated: map[uint64]struct{}{}, copies: map[uint64]int{},
		allHashed: s.Out.Plan.KeyPath != nil && collection.Kind == "timeseries",
	}
	var search bson.D // all rows, not only this run's
	if keys.allHashed {
		search = s.Search
	}
	classes, err := reader.RowIDs(ctx, search, func(id bson.RawValue) { keys.repeated[keys.hashID(id)] = struct{}{} })
	keys.classes, keys.allRepeated = classes, !collection.Uncollated && len(keys.repeated) > 0
	return keys, err
}

func (k *rowKeys) hashID(id bson.RawValue) uint64 {
	k.text = raw.AppendIdentity(k.text[:0], id)
	return xxhash.Sum64(k.text)
}

// Holds implements output.IDClasses.
func (k *rowKeys) Holds(_ context.Context, class raw.Class) (bool, error) {
	return k.classes.Has(class), nil
}

func (k *rowKeys) suffix(row record.Row) []byte {
	shared := row.ID.IsZero() || k.allRepeated
	if !shared && len(k.repeated) > 0 {
		_, shared = k.repeated[k.hashID(row.ID)]
	}
	if !shared && !k.allHashed {
		return nil
	}
	// A hash of hidden fields would let them be guessed.
	hash := xxhash.Sum64(k.mask.Apply(row.Document))
	k.text = fmt.Appendf(k.text[:0], "#%016x", hash)
	if shared {
		if k.copies[hash]++; k.copies[hash] > 1 {
			k.text = fmt.Appendf(k.text, "#%d", k.copies[hash])
		}
	}
	return k.text
}

// LoneRow returns the row of a document as a scan gives it if no other has its _id.
func LoneRow(document bson.Raw, mask *record.Mask) record.Row {
	row := record.ScannedRow(document, 0)
	row.Suffix = (&rowKeys{mask: mask, copies: map[uint64]int{}}).suffix(row)
	return row
}
