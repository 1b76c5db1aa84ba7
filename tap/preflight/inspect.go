package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tap-mongodb/singer/configure"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/filter"
	"tap-mongodb/tap/raw"
)

const (
	// The streams of a run share sampleBudget documents from each end of the _id order.
	sampleBudget, smallestSample, largestSample = 10000, 10, 200
	// glanceLimit bounds a query that may be made on every run, and searchLimit one that would overturn a refusal.
	glanceLimit, searchLimit = 3 * time.Second, 20 * time.Second
)

// inspection holds a stream's filter and field lists up against its documents.
type inspection struct {
	stream      *plan.Stream
	paths       []string // of its field lists
	comparisons []filter.Comparison
	texts       []string // that Meltano may have cut from a field's name

	sample []bson.Raw
	fields fieldPaths
}

// inspect refuses a filter or field list that misses its aim. It makes no query for a stream with neither.
func (k checker) inspect(ctx context.Context, streams []*plan.Stream) error {
	var all []*inspection
	for _, s := range streams {
		filters := raw.And(s.Rule.Filter, s.Resync)
		i := &inspection{stream: s, paths: s.Rule.Paths(), comparisons: filter.Comparisons(filters), fields: fieldPaths{}}
		if configure.UnderMeltano() {
			i.texts = filter.ExpressionTexts(filters)
		}
		if s.Collection.Exists() && (len(i.paths)+len(i.texts) > 0 || slices.ContainsFunc(i.comparisons, filter.Comparison.MayMislead)) {
			all = append(all, i)
		}
	}
	size := min(max(sampleBudget/max(1, len(all)), smallestSample), largestSample)
	var group errgroup.Group
	group.SetLimit(k.settings.Parallelism)
	for _, i := range all {
		group.Go(func() error {
			defer func() { i.sample = nil }()
			if err := k.takeSample(ctx, i, size); err != nil {
				return fmt.Errorf("sampling %s: %w", i.stream.Collection, err)
			}
			return k.checkFilter(ctx, i)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return k.checkPaths(ctx, all)
}

// takeSample reads the newest few documents, and more only if they leave a doubt.
func (k checker) takeSample(ctx context.Context, i *inspection, size int) error {
	for _, step := range slices.Compact([][2]int{{-1, smallestSample}, {-1, size}, {1, size}}) {
		documents, err := k.client.Peek(ctx, i.stream.Collection, nil, step[0], step[1], glanceLimit)
		for _, document := range documents {
			i.fields.add("", document, false)
		}
		i.sample = append(i.sample, documents...)
		doubts := slices.ContainsFunc(i.paths, func(path string) bool { return !i.fields.has(path) }) ||
			slices.ContainsFunc(i.comparisons, func(c filter.Comparison) bool { return c.MayMislead() && !c.Fits(valuesAt(i.sample, c.Path)) })
		// A short batch is the whole collection, unless its documents filled a reply.
		isAll := len(documents) < step[1] && !slices.ContainsFunc(documents, func(document bson.Raw) bool { return len(document) > (8<<20)/step[1] })
		if err != nil || !doubts || isAll {
			return err
		}
	}
	return nil
}

func valuesAt(documents []bson.Raw, path string) (values []bson.RawValue) {
	for _, document := range documents {
		raw.Along(document, strings.Split(path, "."), func(value bson.RawValue, _ bool) {
			if value.Type != bson.TypeNull {
				values = append(values, value)
			}
		})
	}
	return values
}

func (k checker) checkFilter(ctx context.Context, i *inspection) error {
	collection, held := i.stream.Collection, map[string][]bson.RawValue{}
	if err := filter.CheckCutFields(i.texts, i.fields.sorted()); err != nil {
		return config.InputError{Err: fmt.Errorf("the filter of %s %w", collection, err)}
	}
	for _, c := range i.comparisons {
		if !c.MayMislead() {
			continue
		}
		if _, known := held[c.Path]; !known {
			if held[c.Path] = valuesAt(i.sample, c.Path); held[c.Path] == nil && len(i.sample) > 0 {
				rare, err := k.client.Peek(ctx, collection, bson.D{{Key: c.Path, Value: bson.M{"$ne": nil}}}, 0, 1, glanceLimit)
				if held[c.Path] = valuesAt(rare, c.Path); err != nil {
					return err
				}
			}
		}
		mismatch := c.Mismatch(held[c.Path], i.comparisons)
		if mismatch == nil {
			continue
		}
		found, err := k.client.Peek(ctx, collection, c.SameType(), 0, 1, searchLimit)
		if err != nil {
			return err
		} else if found == nil {
			return config.InputError{Err: fmt.Errorf("the filter of %s %w. If that type is meant, add a $type condition on the field", collection, mismatch)}
		}
		held[c.Path] = append(held[c.Path], valuesAt(found, c.Path)...)
	}
	return nil
}

// checkPaths refuses a path that nearly matches a field. It warns, once, of one that matches in no stream.
func (k checker) checkPaths(ctx context.Context, all []*inspection) error {
	// A path that an entry shares among collections, and that one of them has, is no typo.
	matched := map[string]bool{}
	for _, i := range all {
		for _, path := range i.paths {
			matched[path] = matched[path] || i.fields.has(path)
		}
	}
	var unmatched []string
	for _, i := range all {
		s := i.stream
		for _, path := range i.paths {
			if len(i.fields) == 0 || i.fields.has(path) {
				continue
			}
			if field := i.missedField(path, !matched[path] || listsByName(s, path)); field != "" {
				found, err := k.client.Peek(ctx, s.Collection, bson.D{{Key: path, Value: bson.M{"$exists": true}}}, 0, 1, searchLimit)
				if err != nil {
					return err
				} else if found == nil {
					return config.InputError{Err: fmt.Errorf("the path %s matches no field of %s, but nearly matches %s; "+
						"write that in its place in exclude_fields, hash_fields, include_fields or select, or remove it", path, s.Collection, field)}
				}
			} else if !matched[path] && !slices.Contains(unmatched, path) {
				unmatched = append(unmatched, path)
				k.log.Warn(fmt.Sprintf("the path %s matches no field in a sample of %s; check its spelling, and that it starts at the top of the document", path, s.Collection))
			}
		}
	}
	return nil
}

// missedField returns a field that is near the path, and that the mask does not treat as the path asks.
func (i *inspection) missedField(path string, allowTypos bool) string {
	s := i.stream
	hides := slices.Contains(s.Rule.Exclude, path) || slices.Contains(s.Rule.Hash, path)
	for _, field := range i.fields.near(path, s.Collection.Name, allowTypos) {
		if field != "_id" && s.Format.Mask.Hides(field) != hides && !slices.Contains(i.paths, field) {
			return field
		}
	}
	return ""
}

// listsByName reports whether the path is in an entry that names the stream's collection without a glob.
func listsByName(s *plan.Stream, path string) bool {
	return slices.ContainsFunc(s.Settings.NamedRules(s.Collection), func(rule config.Rule) bool { return slices.Contains(rule.Paths(), path) })
}
