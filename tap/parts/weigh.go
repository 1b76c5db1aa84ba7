package parts

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

const (
	// stepsPerPart keeps a part within a few hundredths of its due.
	stepsPerPart = 24
	// streamBytes stands for the queries and the table that even an empty stream costs.
	streamBytes = 16 << 10
	// A collection is packed whole if it is under this fraction of a part.
	packedFraction = 0.1
	// pieces of a collection are walked side by side.
	pieces = 16

	// The server's random sample can miss half of a collection that was just filled.
	// So the _id index is walked, unless it is so long that such a part is a small one.
	walkedDocuments = 50_000_000
	pointsPerPart   = 1000
	mostPoints      = 50_000
)

// Reader is what weighing needs of a source.Reader.
type Reader interface {
	Size(ctx context.Context) (bytes, documents int64)
	Split(ctx context.Context, ids raw.Range, parts, documentBytes int) ([]raw.Range, int64, error)
	Anchored(ctx context.Context, ids raw.Range) (raw.Range, error)
	CountIDs(ctx context.Context, ids raw.Range) (int64, error)
	NthID(ctx context.Context, ids raw.Range, n int64) (raw.Key, error)
	TypicalBytes(ctx context.Context, ids raw.Range) (float64, error)
	SampleRanges(ctx context.Context, ranges []raw.Range, count int) ([]source.Point, error)
}

// Unread is what is left of one stream's scan.
type Unread struct {
	Reader Reader
	Ranges []raw.Range
	// Partial says that the ranges, or a filter, may leave out most of the collection.
	Partial bool

	bytes, meanBytes float64
	works            []Work // nil until it has been cut into steps
}

// Weigh finds the places to cut the collections that are large enough for that.
func Weigh(ctx context.Context, streams []*Unread, count, parallelism int) ([][]Work, error) {
	var sizes errgroup.Group
	sizes.SetLimit(parallelism)
	for _, s := range streams {
		sizes.Go(func() error { return s.size(ctx, count) })
	}
	if err := sizes.Wait(); err != nil {
		return nil, err
	}
	var share float64
	for _, s := range streams {
		share += (s.bytes + streamBytes) / float64(count)
	}
	all := make([][]Work, len(streams))
	for i, s := range streams {
		if s.works == nil && s.bytes > packedFraction*share {
			if err := s.walk(ctx, min(share, s.bytes)/stepsPerPart, parallelism); err != nil {
				return nil, err
			}
		}
		if all[i] = s.works; s.works == nil {
			all[i] = s.evenly(s.bytes + streamBytes)
		}
	}
	return all, nil
}

// size estimates the bytes in the ranges.
func (s *Unread) size(ctx context.Context, count int) error {
	bytes, documents := s.Reader.Size(ctx)
	if s.bytes, s.meanBytes = float64(bytes), float64(bytes)/float64(max(1, documents)); documents > walkedDocuments {
		return s.sample(ctx, min(count*pointsPerPart, mostPoints))
	}
	if !s.Partial || bytes < streamBytes {
		return nil
	}
	s.bytes = 0
	for _, ids := range s.Ranges {
		ids, err := s.Reader.Anchored(ctx, ids)
		if err == nil {
			documents, err = s.Reader.CountIDs(ctx, ids)
		}
		if s.bytes += float64(documents) * s.meanBytes; err != nil {
			return err
		}
	}
	return nil
}

func (s *Unread) evenly(weight float64) (works []Work) {
	for _, ids := range s.Ranges {
		works = append(works, Work{IDs: ids, Rest: weight / float64(len(s.Ranges))})
	}
	return works
}

// sample takes each point for as many bytes, since the server picks a page and then a document in it.
func (s *Unread) sample(ctx context.Context, count int) error {
	points, err := s.Reader.SampleRanges(ctx, s.Ranges, count)
	if len(points) == 0 {
		return err
	}
	weight := s.bytes / float64(len(points))
	s.works, s.bytes = s.evenly(weight), 0
	for _, point := range points {
		if point.Range >= 0 {
			s.works[point.Range].Steps, s.bytes = append(s.works[point.Range].Steps, Step{point.ID, weight}), s.bytes+weight
		}
	}
	return nil
}

// walk goes through the index in steps of about stepBytes.
func (s *Unread) walk(ctx context.Context, stepBytes float64, parallelism int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	walked := make([][][]Step, len(s.Ranges))
	for i, ids := range s.Ranges {
		cut, _, err := s.Reader.Split(ctx, ids, max(1, pieces/len(s.Ranges)), int(s.meanBytes))
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		walked[i] = make([][]Step, len(cut))
		for piece, ids := range cut {
			group.Go(func() (err error) {
				walked[i][piece], err = s.steps(ctx, ids, stepBytes)
				return err
			})
		}
	}
	err := group.Wait()
	var total float64
	s.works = s.evenly(0)
	for i := range s.works {
		s.works[i].Steps = slices.Concat(walked[i]...)
		total += s.works[i].weight()
	}
	if !s.Partial { // typical sizes leave out the rare large documents
		for _, work := range s.works {
			for i := range work.Steps {
				work.Steps[i].Weight *= s.bytes / max(1, total)
			}
		}
	}
	return err
}

// steps shortens a step at whose end the documents have another size.
func (s *Unread) steps(ctx context.Context, left raw.Range, stepBytes float64) (steps []Step, err error) {
	if left, err = s.Reader.Anchored(ctx, left); err != nil || left.Through.IsZero() {
		return nil, err
	}
	size, err := s.Reader.TypicalBytes(ctx, left)
	for length := math.Inf(1); err == nil; {
		count := max(1, min(length, math.Round(stepBytes/cmp.Or(size, s.meanBytes))))
		through, err := s.Reader.NthID(ctx, left, int64(count))
		if err != nil {
			return nil, err
		}
		isLast := through.IsZero() || through == left.Through
		if through.IsZero() {
			rest, err := s.Reader.CountIDs(ctx, left)
			if count, through = float64(rest), left.Through; err != nil {
				return nil, err
			}
		}
		next, err := s.Reader.TypicalBytes(ctx, raw.Range{From: through, Through: left.Through})
		if err != nil {
			return nil, err
		}
		if count > 1 && count*next > 2*stepBytes {
			length = math.Floor(count / 2)
			continue
		}
		if steps = append(steps, Step{through, count * (size + next) / 2}); isLast {
			return steps, nil
		}
		left, size, length = left.Past(through), next, 2*length
	}
	return nil, err
}
