package tap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"

	"tap-mongodb/tap/plan"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// inferenceSample is how many of the oldest documents, and of the newest, infer_schema reads.
const inferenceSample = 1000

// Discover returns a stream for each collection and view that the settings
// admit, and for each one in the state whose drop has yet to reach the target.
// It reads no documents unless it infers columns.
func (t *Tap) Discover(ctx context.Context, saved *singer.State) (*singer.Catalog, error) {
	inventory, err := t.inventory(ctx, saved)
	if err != nil {
		return nil, err
	}
	catalog, err := t.discover(ctx, inventory)
	if err != nil {
		return nil, err
	}
	return catalog, inventory.CheckRules(nil)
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
		if !slices.ContainsFunc(existing, func(name string) bool { return spelling.Glob(pattern, name) }) {
			t.log.Warn(fmt.Sprintf("databases: %q matches no database that the user can see", pattern))
		}
	}
	return slices.DeleteFunc(existing, func(name string) bool { return !t.settings.Reads(name) }), nil
}

func (t *Tap) discover(ctx context.Context, inventory plan.Inventory) (*singer.Catalog, error) {
	collections, vanished := inventory.Collections, inventory.Vanished(nil)
	if !slices.ContainsFunc(collections, func(c source.Collection) bool { return t.settings.Admits(c.Name) }) && len(vanished) > 0 {
		return &singer.Catalog{Streams: vanished}, nil
	}
	if len(collections) == 0 {
		return nil, t.explainEmpty(ctx)
	}
	admitted, err := t.admit(ctx, collections)
	if err != nil {
		return nil, err
	}
	ids := inventory.StreamIDs(admitted)
	vanished = slices.DeleteFunc(vanished, func(entry *singer.Entry) bool { return slices.Contains(ids, entry.ID) })
	catalog := &singer.Catalog{Streams: append(make([]*singer.Entry, len(admitted)), vanished...)}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(t.settings.Parallelism)
	for i, collection := range admitted {
		group.Go(func() error {
			fields, err := t.inferFields(ctx, collection)
			catalog.Streams[i] = plan.NewEntry(t.settings, ids[i], collection, fields)
			return err
		})
	}
	return catalog, group.Wait()
}

// admit applies the filters and the user's rights.
func (t *Tap) admit(ctx context.Context, collections []source.Collection) ([]source.Collection, error) {
	admitted, err := t.settings.Admitted(collections, t.log)
	if err != nil {
		return nil, err
	}
	readable, refused := t.client.Readable(ctx, admitted)
	for _, collection := range refused {
		t.log.Info(fmt.Sprintf("leaving out %s, which the user may not read", collection))
	}
	if len(readable) == 0 {
		return nil, errors.New("the user may read none of the collections; grant it the read role on the database")
	}
	return readable, nil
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
	rule := t.settings.RuleFor(collection)
	mask := rule.Mask(t.settings.HashKey)
	values := t.settings.Values().PlainWriter()
	var inference table.Inference
	for _, newest := range []bool{false, true} {
		err := t.client.Reader(collection, rule.Filter, bson.Timestamp{}).Sample(ctx, inferenceSample, newest, func(document bson.Raw) {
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
	return inference.Columns(t.settings.Layout()), nil
}
