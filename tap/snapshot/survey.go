package snapshot

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

const (
	// sampleSize is how many of the oldest documents, and of the newest, a survey reads at least.
	sampleSize = 1000
	// cheapBytes is the size up to which a collection is surveyed whole.
	cheapBytes = 1 << 30
)

// SurveyReader is what a survey needs of a source.Reader.
type SurveyReader interface {
	Reader
	SampleByAge(ctx context.Context, count int, newest bool, each func(bson.Raw)) (isAll bool, err error)
	Bytes(ctx context.Context) int64
}

// Surveyor reads documents to see which fields they have. What it misses, the
// rows' overflow shows later, so it may stop at any point.
type Surveyor struct {
	cursors  int
	deadline time.Time // zero for none
}

// NewSurveyor leaves a run with a limit three quarters of its time.
func NewSurveyor(settings *config.Settings) Surveyor {
	s := Surveyor{cursors: settings.Parallelism}
	if limit := settings.RunLimit(); limit > 0 {
		s.deadline = time.Now().Add(limit / 4)
	}
	return s
}

// Survey answers a question.
func (s Surveyor) Survey(ctx context.Context, reader SurveyReader, q plan.Question) (plan.Answer, error) {
	answer := plan.Answer{Oldest: q.Blank.Fork(), Newest: q.Blank.Fork(), All: q.Blank.Fork()}
	if !reader.Collection().Exists() {
		return answer, nil
	}
	count, size := 0, 0
	isAll, err := reader.SampleByAge(ctx, sampleSize, false, func(document bson.Raw) {
		answer.Oldest.Add(document)
		count, size = count+1, size+len(document)
	})
	if answer.All.Merge(answer.Oldest); err != nil || isAll {
		return answer, err
	}
	if q.Thorough && reader.Bytes(ctx) <= cheapBytes {
		if err := s.readAll(ctx, reader, answer.All, size/max(1, count)); err != nil {
			return answer, err
		}
	}
	if !reader.Collection().Computed() {
		_, err = reader.SampleByAge(ctx, sampleSize, true, answer.Newest.Add)
		answer.All.Merge(answer.Newest)
	}
	return answer, err
}

// readAll reads ranges side by side, and merges their surveys in the order of their _ids.
func (s Surveyor) readAll(ctx context.Context, reader Reader, all *table.Survey, documentBytes int) (err error) {
	var read atomic.Int64 // a view's size is not known before
	addTo := func(survey *table.Survey) source.BatchFunc {
		return func(documents []bson.Raw, _ bool) error {
			for _, document := range documents {
				survey.Add(document)
			}
			if read.Add(int64(len(documents)*documentBytes)) > 2*cheapBytes || (!s.deadline.IsZero() && time.Now().After(s.deadline)) {
				return errPaused
			}
			return nil
		}
	}
	unlessCut := func(err error) error {
		if errors.Is(err, errPaused) || errors.Is(err, source.ErrCollectionChanged) {
			return nil
		}
		return err
	}
	if reader.Collection().Computed() {
		return unlessCut(reader.ScanRows(ctx, nil, func() error { return nil }, addTo(all)))
	}
	ranges, _, err := reader.Split(ctx, raw.Range{}, min(s.cursors, max(1, heldBytes/max(1, documentBytes))), documentBytes)
	parts := make([]*table.Survey, len(ranges))
	group, ctx := errgroup.WithContext(ctx)
	for i, ids := range ranges {
		parts[i] = all.Fork()
		group.Go(func() error {
			return unlessCut(reader.Scan(ctx, source.Query{IDs: ids, DocumentBytes: documentBytes}, addTo(parts[i])))
		})
	}
	err = errors.Join(unlessCut(err), group.Wait())
	for _, part := range parts {
		all.Merge(part)
	}
	return err
}
