package tap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// inferenceSample is how many of the oldest documents, and of the newest, infer_schema reads.
const inferenceSample = 1000

// Discover returns a stream for each collection and view that the settings
// admit, and for each one in the state whose drop has yet to reach the target.
// It reads no documents unless it infers columns.
func (t *Tap) Discover(ctx context.Context, state *singer.State) (*singer.Catalog, error) {
	collections, err := t.listCollections(ctx)
	if err != nil {
		return nil, err
	}
	bookmarks := peekBookmarks(state)
	catalog, err := t.discover(ctx, collections, bookmarks)
	if err != nil {
		return nil, err
	}
	return catalog, t.settings.checkRules(slices.Concat(collections, bookmarked(bookmarks)))
}

// listCollections returns all that the configured databases hold.
func (t *Tap) listCollections(ctx context.Context) ([]source.Collection, error) {
	databases, err := t.listDatabases(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing databases: %w", err)
	}
	var all []source.Collection
	for _, database := range databases {
		collections, err := t.client.Collections(ctx, database)
		if err != nil {
			return nil, fmt.Errorf("listing the collections of %s: %w", database, err)
		}
		all = append(all, collections...)
	}
	return all, nil
}

func (t *Tap) listDatabases(ctx context.Context) ([]string, error) {
	if t.settings.Databases == nil {
		return []string{t.settings.Database}, nil
	}
	existing, err := t.client.Databases(ctx)
	if err != nil {
		return nil, err
	}
	for _, pattern := range t.settings.Databases {
		if !slices.ContainsFunc(existing, func(name string) bool { return singer.Glob(pattern, name) }) {
			t.log.Warn(fmt.Sprintf("databases: %q matches no database that the user can see", pattern))
		}
	}
	return slices.DeleteFunc(existing, func(name string) bool { return !t.settings.reads(name) }), nil
}

// reads reports whether a database is among the configured ones.
func (s *Settings) reads(database string) bool {
	switch {
	case s.Databases == nil:
		return database == s.Database
	case database == "admin" || database == "config" || database == "local":
		return slices.Contains(s.Databases, database)
	}
	return len(s.Databases) == 0 || slices.ContainsFunc(s.Databases, func(pattern string) bool { return singer.Glob(pattern, database) })
}

func (t *Tap) discover(ctx context.Context, collections []source.Collection, bookmarks map[string]*Bookmark) (*singer.Catalog, error) {
	vanished := t.vanished(collections, bookmarks)
	if !slices.ContainsFunc(collections, func(c source.Collection) bool { return t.settings.admits(c.Name) }) && len(vanished) > 0 {
		return &singer.Catalog{Streams: vanished}, nil
	}
	if len(collections) == 0 {
		return nil, t.explainEmpty(ctx)
	}
	admitted, err := t.admit(ctx, collections)
	if err != nil {
		return nil, err
	}
	ids := t.settings.streamIDs(admitted, bookmarks)
	vanished = slices.DeleteFunc(vanished, func(entry *singer.Entry) bool { return slices.Contains(ids, entry.ID) })
	catalog := &singer.Catalog{Streams: append(make([]*singer.Entry, len(admitted)), vanished...)}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(t.settings.Parallelism)
	for i, collection := range admitted {
		group.Go(func() error {
			fields, err := t.inferFields(ctx, collection)
			catalog.Streams[i] = t.settings.entry(ids[i], collection, fields)
			return err
		})
	}
	return catalog, group.Wait()
}

func (t *Tap) explainEmpty(ctx context.Context) error {
	hint := "check that it exists, and that the user may read it"
	// The list only improves the hint.
	if existing, _ := t.client.Databases(ctx); len(existing) > 0 {
		hint = "the user can see " + strings.Join(existing[:min(len(existing), 20)], ", ")
	}
	if t.settings.Databases != nil {
		return fmt.Errorf("no database in databases has a collection; %s", hint)
	}
	return fmt.Errorf("database %q is missing or has no collections; check the database setting, whose case matters (%s)", t.settings.Database, hint)
}

// inferFields samples what the stream will hold: after its filter and its mask.
func (t *Tap) inferFields(ctx context.Context, collection source.Collection) (singer.Object, error) {
	if !t.settings.InferSchema {
		return nil, nil
	}
	rule := t.settings.ruleFor(collection)
	mask := record.NewMask(splitPaths(rule.Include), splitPaths(rule.Exclude), splitPaths(rule.Hash), t.settings.HashKey)
	values := t.settings.values().PlainWriter()
	var inference table.Inference
	for _, newest := range []bool{false, true} {
		err := t.client.Reader(collection, rule.filter, bson.Timestamp{}).Sample(ctx, inferenceSample, newest, func(document bson.Raw) {
			inference.Add(mask.Apply(document), values)
		})
		if err != nil {
			return nil, fmt.Errorf("sampling %s: %w", collection, err)
		}
		inference.Settle()
		if collection.Computed() {
			break
		}
	}
	return inference.Columns(t.settings.layout()), nil
}
