package tap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
)

// plan is what a run will read.
type plan struct {
	streams []*stream
	// collections are all that the databases hold, selected or not.
	collections []source.Collection
	// bookmarks are all that the state holds, by id.
	bookmarks map[string]*Bookmark
}

// plan decides each selected stream's method, shape, name and starting point.
// With no catalog, it discovers one.
func (t *Tap) plan(ctx context.Context, catalog *singer.Catalog, state *singer.State) (*plan, error) {
	collections, err := t.listCollections(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{collections: collections, bookmarks: peekBookmarks(state)}
	given := catalog != nil
	if !given {
		if catalog, err = t.discover(ctx, collections, p.bookmarks); err != nil {
			return nil, err
		}
	} else if len(collections) == 0 && len(state.Incoming()) == 0 {
		return nil, t.explainEmpty(ctx)
	}

	listed, err := t.locate(catalog, p)
	if err != nil {
		return nil, InputError{fmt.Errorf("catalog: %w", err)}
	}
	if err := t.settings.checkRules(slices.Concat(collections, listed, bookmarked(p.bookmarks))); err != nil {
		return nil, err
	}
	known := slices.AppendSeq(t.settings.streamIDs(collections, p.bookmarks), maps.Keys(p.bookmarks))
	for i, entry := range catalog.Streams {
		known = append(known, entry.ID)
		if !entry.Selected() {
			continue
		}
		if !t.settings.admits(listed[i].Name) || !t.settings.reads(listed[i].Database) {
			t.log.Info(fmt.Sprintf("leaving out %s, which the settings exclude", listed[i]))
			continue
		}
		s, err := t.newStream(entry, listed[i])
		if err != nil {
			return nil, err
		}
		s.dropped = t.wasDropped(ctx, s, p)
		p.streams = append(p.streams, s)
	}
	if err := p.name(t.settings, known); err != nil {
		return nil, InputError{err}
	}
	if err := t.preflight(ctx, p); err != nil {
		return nil, err
	}
	if given {
		t.warnOfStaleCatalog(ctx, p, listed)
	}
	return p, p.resume(state)
}

// warnOfStaleCatalog names the collections that have come or gone since the catalog was made.
func (t *Tap) warnOfStaleCatalog(ctx context.Context, p *plan, listed []source.Collection) {
	const remedy = "Discover again: in Meltano, run with --refresh-catalog, or set use_cached_catalog to false"
	for _, entry := range t.vanished(slices.Concat(p.collections, listed), p.bookmarks) {
		t.log.Warn(fmt.Sprintf("%s.%s is gone, but the catalog lacks it, so its rows are not swept. Discover again, with --state", entry.Database, entry.Table))
	}
	inCatalog := byName(listed)
	lacking := slices.DeleteFunc(slices.Clone(p.collections), func(c source.Collection) bool {
		_, isListed := inCatalog[c.String()]
		return isListed || !t.settings.admits(c.Name)
	})
	if len(lacking) > 0 {
		lacking, _ = t.client.Readable(ctx, lacking)
	}
	if len(lacking) > 0 {
		t.log.Warn(fmt.Sprintf("the catalog lacks %s, which is therefore not read. %s", strings.Trim(fmt.Sprint(lacking), "[]"), remedy))
	}
}

func byName(collections []source.Collection) map[string]source.Collection {
	named := make(map[string]source.Collection, len(collections))
	for _, collection := range collections {
		named[collection.String()] = collection
	}
	return named
}

// locate returns each entry's collection, which may be missing. The database
// setting wins over the catalog, so that one catalog serves several environments.
func (t *Tap) locate(catalog *singer.Catalog, p *plan) ([]source.Collection, error) {
	named, byID := byName(p.collections), map[string]source.Collection{}
	for i, id := range t.settings.streamIDs(p.collections, p.bookmarks) {
		byID[id] = p.collections[i]
	}
	listed, databases := make([]source.Collection, len(catalog.Streams)), map[string]bool{"": true}
	for i, entry := range catalog.Streams {
		guess := byID[entry.ID]
		listed[i] = source.Collection{
			Database: cmp.Or(t.settings.Database, entry.Database, guess.Database),
			Name:     cmp.Or(entry.Table, guess.Name, entry.Stream, entry.ID),
		}
		if found, exists := named[listed[i].String()]; exists {
			listed[i] = found
		}
		databases[entry.Database] = true
		if len(databases) > 2 && t.settings.Databases == nil {
			return nil, errors.New("it spans several databases; set databases in place of database")
		}
		if listed[i].Database == "" {
			return nil, fmt.Errorf("stream %s has no database_name, which the databases setting needs; discover again", entry.ID)
		}
	}
	return listed, nil
}

func (p *plan) resume(state *singer.State) error {
	bookmarks, err := parseBookmarks(state.Incoming(), p.streams)
	if err != nil {
		return err
	}
	present := byName(p.collections)
	for _, s := range p.streams {
		if err := s.resume(bookmarks[s.id], present); err != nil {
			return err
		}
		state.Track(s.id, s.bookmark)
	}
	return nil
}
