package tap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"

	"tap-mongodb/tap/plan"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
)

// Discover returns a stream for each collection and view that the settings
// admit, and for each one in the state whose drop has yet to reach the target.
// It reads no documents unless it infers columns.
func (t *Tap) Discover(ctx context.Context, saved *singer.State) (*singer.Catalog, error) {
	inventory, err := t.inventory(ctx, saved)
	if err != nil {
		return nil, err
	}
	catalog, err := t.discover(ctx, inventory)
	if err == nil && t.settings.InferSchema {
		err = t.offerFields(ctx, inventory, catalog)
	}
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
	catalog := &singer.Catalog{}
	for i, collection := range admitted {
		catalog.Streams = append(catalog.Streams, plan.NewEntry(t.settings, ids[i], collection))
	}
	catalog.Streams = append(catalog.Streams, vanished...)
	return catalog, nil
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

// offerFields gives each entry the columns that a sample of its documents earns.
func (t *Tap) offerFields(ctx context.Context, inventory plan.Inventory, catalog *singer.Catalog) error {
	named := source.ByName(inventory.Collections)
	discoveries, questions := make([]plan.Discovery, len(catalog.Streams)), make([]plan.Question, len(catalog.Streams))
	for i, entry := range catalog.Streams {
		discoveries[i] = inventory.Discovery(entry.ID, named[entry.Database+"."+entry.Table])
		questions[i] = discoveries[i].Question
	}
	answers, err := documents{t, ctx}.Survey(questions)
	if err != nil {
		return err
	}
	for i, entry := range catalog.Streams {
		plan.Describe(entry, t.settings, discoveries[i].Fields(answers[i]))
	}
	return nil
}
