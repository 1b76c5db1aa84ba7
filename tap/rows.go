package tap

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

// scanRows reads a view or time series. Its rows come in no order, so progress
// is recorded only at the end.
func (f *feed) scanRows(ctx context.Context, reader source.Reader) error {
	if len(f.bookmark.Ranges) == 0 {
		return nil
	}
	keys, err := f.newRowKeys(ctx, reader)
	if err != nil {
		return err
	}
	out, tally := f.newEmitter(f.scansToFiles()), f.newTallies()
	defer out.discard()
	restart := func() error {
		clear(keys.copies)
		tally = f.newTallies()
		return out.flush(ctx, func(*Bookmark) {})
	}
	err = reader.ScanRows(ctx, restart, func(documents []bson.Raw, _ bool) error {
		for _, document := range documents {
			row := record.ScannedRow(document, 0)
			row.Suffix = keys.suffix(row)
			err := out.add(&row)
			tally.add(document)
			if err == nil && out.full() {
				err = out.flush(ctx, func(*Bookmark) {})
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
	return out.flush(ctx, func(b *Bookmark) {
		tally.moveTo(b.Positions)
		b.Ranges = []*raw.Range{}
	})
}

// rowKeys keeps rows that lack or repeat an _id from overwriting each other.
// Their object_id gets a hash of the row, and identical rows a number too. Only
// such rows take memory.
type rowKeys struct {
	mask        *record.Mask
	repeated    map[string]bool
	allRepeated bool // the server's idea of equal ids may not be ours
	allHashed   bool // rows of other runs may have the same _id
	copies      map[uint64]int
	text        []byte
}

func (f *feed) newRowKeys(ctx context.Context, reader source.Reader) (*rowKeys, error) {
	keys := &rowKeys{
		mask: f.format.Mask, repeated: map[string]bool{}, copies: map[uint64]int{},
		allRepeated: !f.collection.Uncollated, allHashed: f.keyPath != nil && f.collection.Kind == "timeseries",
	}
	if !keys.allHashed {
		reader = f.reader(f.run.start.Cluster) // all rows, not only this run's
	}
	classes, repeated, err := reader.RowIDs(ctx)
	for _, id := range repeated {
		keys.repeated[string(raw.AppendIdentity(nil, id))] = true
	}
	keys.allRepeated = keys.allRepeated && len(repeated) > 0
	f.holds = func(class raw.Class) (bool, error) { return classes.Has(class), nil }
	return keys, err
}

func (k *rowKeys) suffix(row record.Row) []byte {
	shared := row.ID.IsZero() || k.allRepeated
	if !shared && len(k.repeated) > 0 {
		k.text = raw.AppendIdentity(k.text[:0], row.ID)
		shared = k.repeated[string(k.text)]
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
