package tap

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/source"
)

// documents answers a plan's questions from the server.
type documents struct {
	tap *Tap
	ctx context.Context
}

// MayRead implements plan.Source.
func (d documents) MayRead(collection source.Collection) bool {
	return d.tap.client.Reader(collection, nil, bson.Timestamp{}).Probe(d.ctx) == nil
}

// Survey implements plan.Source.
func (d documents) Survey(questions []plan.Question) ([]plan.Answer, error) {
	answers, surveyor := make([]plan.Answer, len(questions)), snapshot.NewSurveyor(d.tap.settings)
	group, ctx := errgroup.WithContext(d.ctx)
	group.SetLimit(d.tap.settings.Parallelism)
	for i, question := range questions {
		group.Go(func() (err error) {
			reader := d.tap.client.Reader(question.Collection, question.Rule.Filter, bson.Timestamp{})
			if answers[i], err = surveyor.Survey(ctx, reader, question); err != nil {
				return fmt.Errorf("looking for the fields of %s: %w", question.Collection, err)
			}
			return nil
		})
	}
	return answers, group.Wait()
}
