package tap

import (
	"context"
	"fmt"
	"io"

	"tap-mongodb/singer/logging"

	"tap-mongodb/tap/output"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/snapshot"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
)

// Sample is --test: it writes every stream's SCHEMA and, if asked, one record.
// It takes no catalog and no state, and writes no STATE.
func (t *Tap) Sample(ctx context.Context, out io.Writer, withRecords bool) error {
	p, err := t.plan(ctx, nil, singer.NewState(), growing)
	if err != nil {
		return err
	}
	for _, s := range p.Streams {
		renderer := output.NewRenderer(s, 0, t.log.With(logging.StreamKey, s.ID))
		renderer.Lines = output.SchemaMessages(s, false)
		if withRecords {
			if err := t.sample(ctx, s, renderer); err != nil {
				return fmt.Errorf("stream %s: %w", s.ID, err)
			}
		}
		if _, err := out.Write(renderer.Lines); err != nil {
			return fmt.Errorf("%w: %w", singer.ErrOutput, err)
		}
	}
	return nil
}

func (t *Tap) sample(ctx context.Context, s *plan.Stream, renderer *output.Renderer) error {
	reader := t.client.Reader(s.Collection, s.Rule.Filter, bson.Timestamp{})
	var row record.Row
	err := reader.Sample(ctx, 1, false, func(document bson.Raw) { row = snapshot.LoneRow(document, s.Format.Mask) })
	if err != nil || row.Document == nil {
		return err
	}
	if like := record.Lookalike(row.ID); like != raw.Other {
		if row.QuoteID, err = reader.Holds(ctx, like); err != nil {
			return err
		}
	}
	return renderer.Add(&row)
}
