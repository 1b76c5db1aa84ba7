package tap

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
)

// Sample is --test: it writes every stream's SCHEMA and, if asked, one record.
// It takes no catalog and no state, and writes no STATE.
func (t *Tap) Sample(ctx context.Context, job Job, withRecords bool) (err error) {
	p, err := t.plan(ctx, nil, singer.NewState())
	if err != nil {
		return err
	}
	r := &run{Tap: t, Job: job, writer: singer.NewWriter(job.Out, nil, 0)}
	defer func() { err = errors.Join(err, r.writer.Close()) }()
	for _, s := range p.streams {
		err := r.writer.Write(ctx, s.schemaMessages(false), nil)
		if err == nil && withRecords {
			err = r.newFeed(ctx, s).sample(ctx)
		}
		if err != nil {
			return fmt.Errorf("stream %s: %w", s.id, err)
		}
	}
	return nil
}

func (f *feed) sample(ctx context.Context) error {
	var row record.Row
	err := f.reader(bson.Timestamp{}).Sample(ctx, 1, false, func(document bson.Raw) { row = record.ScannedRow(document, 0) })
	if err != nil || row.Document == nil {
		return err
	}
	row.Suffix = (&rowKeys{mask: f.format.Mask, copies: map[uint64]int{}}).suffix(row)
	out := f.newEmitter(false)
	if err := out.add(&row); err != nil {
		return err
	}
	return out.flush(ctx, func(*Bookmark) {})
}
