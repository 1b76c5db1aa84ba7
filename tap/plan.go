package tap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
)

// plan is what a run will read.
type plan struct {
	streams []*stream
	// collections are all that the databases hold, selected or not.
	collections []source.Collection
}

// plan decides each selected stream's method, shape, name and starting point.
// With no catalog, it discovers one.
func (t *Tap) plan(ctx context.Context, catalog *singer.Catalog, state *singer.State) (*plan, error) {
	collections, err := t.listCollections(ctx)
	if err != nil {
		return nil, err
	}
	if catalog == nil {
		if catalog, err = t.discoverWithVanished(ctx, collections, state.Incoming()); err != nil {
			return nil, err
		}
	} else if len(collections) == 0 && len(state.Incoming()) == 0 {
		return nil, t.explainEmpty(ctx)
	}

	listed, err := t.locate(catalog, collections)
	if err != nil {
		return nil, InputError{fmt.Errorf("catalog: %w", err)}
	}
	if err := t.settings.checkRules(slices.Concat(collections, listed)); err != nil {
		return nil, err
	}
	p := &plan{collections: collections}
	known := t.settings.streamIDs(collections)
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
		p.streams = append(p.streams, s)
	}
	if err := p.name(t.settings, known); err != nil {
		return nil, InputError{err}
	}
	if err := t.preflight(ctx, p); err != nil {
		return nil, err
	}
	for _, entry := range t.vanished(slices.Concat(collections, listed), state.Incoming()) {
		t.log.Warn(fmt.Sprintf("%s.%s has a bookmark, but is missing and no longer in the catalog; its rows stay in the target", entry.Database, entry.Table))
	}
	return p, p.resume(state)
}

// discoverWithVanished also lists the mirrors whose collection has gone since
// the last run, so that the drop reaches the target.
func (t *Tap) discoverWithVanished(ctx context.Context, collections []source.Collection, bookmarks map[string]json.RawMessage) (*singer.Catalog, error) {
	catalog, vanished := &singer.Catalog{}, t.vanished(collections, bookmarks)
	if t.settings.Method != LogBased || (t.settings.flat() && !t.settings.InferSchema) {
		vanished = nil
	}
	admitted := slices.ContainsFunc(collections, func(c source.Collection) bool { return t.settings.admits(c.Name) })
	if admitted || len(vanished) == 0 {
		var err error
		if catalog, err = t.discover(ctx, collections); err != nil {
			return nil, err
		}
	}
	for _, entry := range vanished {
		if !slices.ContainsFunc(catalog.Streams, func(other *singer.Entry) bool { return other.ID == entry.ID }) {
			catalog.Streams = append(catalog.Streams, entry)
		}
	}
	return catalog, nil
}

// vanished returns an entry for each LOG_BASED bookmark whose collection is not
// among these, and whose drop has not been dealt with.
func (t *Tap) vanished(collections []source.Collection, bookmarks map[string]json.RawMessage) (entries []*singer.Entry) {
	present := byName(collections)
	for _, id := range slices.Sorted(maps.Keys(bookmarks)) {
		var b Bookmark
		if json.Unmarshal(bookmarks[id], &b) != nil {
			continue // a selected stream's bookmark is checked in full later
		}
		collection := source.Collection{Database: b.Database, Name: b.Collection}
		if _, exists := present[collection.String()]; !exists && b.Method == LogBased && (!b.Gone || b.Snapshot != complete) &&
			t.settings.reads(b.Database) && t.settings.admits(b.Collection) {
			entries = append(entries, t.settings.entry(id, collection, nil))
		}
	}
	return entries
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
func (t *Tap) locate(catalog *singer.Catalog, collections []source.Collection) ([]source.Collection, error) {
	named, byID := byName(collections), map[string]source.Collection{}
	for i, id := range t.settings.streamIDs(collections) {
		byID[id] = collections[i]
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

// name gives each stream a table of its own, and then its stream maps.
func (p *plan) name(settings *Settings, known []string) error {
	var ids, chosen []string
	for _, s := range p.streams {
		ids, chosen = append(ids, s.id), append(chosen, s.rule.StreamName)
	}
	names := distinctNames(ids, chosen)
	if err := settings.maps.CheckNames(append(known, names...)); err != nil {
		return err
	}
	owners := map[string]string{}
	for i, s := range p.streams {
		s.name = names[i]
		if err := s.chooseOutputs(); err != nil {
			return err
		}
		for _, output := range s.outputs {
			table := tableOf(output.Name)
			if other, taken := owners[table]; taken {
				return fmt.Errorf("the streams %s and %s would both load the table %q; give one another stream_name or __alias__", other, s.id, table)
			}
			owners[table] = s.id
		}
	}
	p.streams = slices.DeleteFunc(p.streams, func(s *stream) bool { return len(s.outputs) == 0 })
	return nil
}

func (p *plan) resume(state *singer.State) error {
	bookmarks, err := parseBookmarks(state.Incoming(), p.streams)
	if err != nil {
		return err
	}
	for _, s := range p.streams {
		if err := s.resume(bookmarks[s.id]); err != nil {
			return err
		}
		state.Track(s.id, s.bookmark)
	}
	return nil
}
