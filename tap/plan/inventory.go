package plan

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// History is what a bookmark tells of a stream's earlier runs.
type History struct {
	// Name is the one that it was emitted under.
	Name       string
	Collection source.Collection
	Method     config.Method
	Audit      bool
	// Contents is its digest, and Table what it remembers of its columns.
	Contents string
	Table    table.Memory
	// WasRead says that a snapshot has begun. NeedsDrop says that a drop of the
	// collection would have to reach the target, and has not.
	WasRead, NeedsDrop bool
	// Complete says that no snapshot is due or unfinished.
	Complete bool
	// At is the latest time that the bookmark tells of, or zero.
	At time.Time
	// Position is how far its changes have been read, or zero.
	Position source.LogPosition
}

// Histories has one for each bookmark, selected or not, by stream id.
type Histories map[string]History

// Inventory is all that a plan is made from, but for the catalog.
type Inventory struct {
	Settings *config.Settings
	// Collections are all that the databases hold, selected or not.
	Collections []source.Collection
	Histories   Histories
	// Frozen plans the columns that the tables have now, with none added.
	Frozen bool
	// Skips, if set, leaves out selected streams, by id.
	Skips func(id string) bool
}

// Source is what a plan asks of the server.
type Source interface {
	// MayRead is asked only about collections that are missing.
	MayRead(collection source.Collection) bool
	Survey(questions []Question) ([]Answer, error)
}

// Plan is what a run will read.
type Plan struct {
	Inventory
	Streams []*Stream
	// Listed are the catalog's collections, selected or not.
	Listed []source.Collection
	Masks  *Masks
}

// Plan decides each selected stream's method, columns and name.
func (v Inventory) Plan(catalog *singer.Catalog, server Source, log *slog.Logger) (*Plan, error) {
	listed, err := v.locate(catalog)
	if err != nil {
		return nil, config.InputError{Err: fmt.Errorf("catalog: %w", err)}
	}
	if err := v.CheckRules(listed); err != nil {
		return nil, err
	}
	p := &Plan{Inventory: v, Listed: listed}
	known := slices.AppendSeq(v.StreamIDs(v.Collections), maps.Keys(v.Histories))
	hasFollowed := slices.ContainsFunc(slices.Collect(maps.Values(v.Histories)), func(h History) bool { return h.Method == config.LogBased })
	var declared declarations
	for i, entry := range catalog.Streams {
		known = append(known, entry.ID)
		if !entry.Selected() || (v.Skips != nil && v.Skips(entry.ID)) {
			continue
		}
		if !v.Settings.Admits(listed[i].Name) || !v.Settings.Reads(listed[i].Database) {
			log.Info(fmt.Sprintf("leaving out %s, which the settings exclude", listed[i]))
			continue
		}
		s, err := newStream(v.Settings, entry, listed[i], v.Histories[entry.ID], &declared, log)
		if err != nil {
			return nil, err
		}
		if err := v.checkID(s); err != nil {
			return nil, config.InputError{Err: fmt.Errorf("stream %s: %w", s.ID, err)}
		}
		// A collection that has come since the first run has had writes that no bookmark covers.
		s.SkipsSnapshot = s.Method == config.LogBased && (!v.Settings.Start.IsZero() || (!v.Settings.InitialSnapshot && !hasFollowed))
		s.Dropped = v.seemsDropped(s) && server.MayRead(s.Collection)
		p.Streams = append(p.Streams, s)
	}
	if err := v.chooseFields(p.Streams, server); err != nil {
		return nil, err
	}
	if err := v.name(p.Streams, known); err != nil {
		return nil, config.InputError{Err: err}
	}
	p.Streams = slices.DeleteFunc(p.Streams, func(s *Stream) bool { return len(s.Outputs) == 0 })
	p.Masks = newMasks(v, p.Streams)
	for _, s := range p.Streams {
		s.masks = p.Masks
		s.retireColumns()
	}
	if err := p.checkOrigins(); err != nil {
		return nil, config.InputError{Err: err}
	}
	return p, nil
}

// chooseFields gives the flat layout its columns, from one round of questions.
func (v Inventory) chooseFields(streams []*Stream, server Source) error {
	if !v.Settings.Flat() {
		return nil
	}
	var asking []*Stream
	var questions []Question
	for _, s := range streams {
		if question, needed := s.question(v.Frozen); needed {
			asking, questions = append(asking, s), append(questions, question)
		} else {
			s.chooseFields(nil, v.Frozen)
		}
	}
	if asking == nil {
		return nil
	}
	answers, err := server.Survey(questions)
	for i := 0; i < len(asking) && err == nil; i++ {
		asking[i].chooseFields(&answers[i], v.Frozen)
	}
	return err
}

// CheckRules refuses an entry of the settings that matches no collection. It may
// name one that is gone, if that is listed or has been loaded.
func (v Inventory) CheckRules(listed []source.Collection) error {
	return v.Settings.CheckRules(slices.Concat(v.Collections, listed, v.loaded()))
}

// loaded returns the collections of the bookmarks, as they were then.
func (v Inventory) loaded() (collections []source.Collection) {
	for _, id := range slices.Sorted(maps.Keys(v.Histories)) {
		if collection := v.Histories[id].Collection; collection.Name != "" {
			collections = append(collections, collection)
		}
	}
	return collections
}

// Vanished returns an entry for each bookmark whose collection is neither there
// nor listed, and whose drop has yet to reach the target.
func (v Inventory) Vanished(listed []source.Collection) (entries []*singer.Entry) {
	present := source.ByName(slices.Concat(v.Collections, listed))
	for _, id := range slices.Sorted(maps.Keys(v.Histories)) {
		history := v.Histories[id]
		collection := history.Collection
		if _, exists := present[collection.String()]; exists || !history.NeedsDrop || !v.Settings.Reads(collection.Database) || !v.Settings.Admits(collection.Name) {
			continue
		}
		entry := NewEntry(v.Settings, id, collection)
		entry.ReplicationMethod = string(history.Method)
		if history.Audit {
			entry.KeyProperties = singer.Names{"replication_key"}
		}
		entries = append(entries, entry)
	}
	return entries
}

// seemsDropped reports whether a missing collection may count as empty though no
// event said so: an earlier run read it, and its database is there. A wrong
// server must not sweep a table.
func (v Inventory) seemsDropped(s *Stream) bool {
	history := v.Histories[s.ID]
	return !s.Collection.Exists() && s.Sweeps && history.WasRead && history.Collection.String() == s.Collection.String() &&
		slices.ContainsFunc(v.Collections, func(c source.Collection) bool { return c.Database == s.Collection.Database })
}

// checkID refuses to give a table to a collection whose name differs only in case from its owner's.
func (v Inventory) checkID(s *Stream) error {
	owner := v.Histories[s.ID].Collection
	if owner.Name == s.Collection.Name || !strings.EqualFold(owner.Name, s.Collection.Name) || s.Rule.StreamName != "" ||
		!source.ByName(v.Collections)[owner.String()].Exists() {
		return nil
	}
	return fmt.Errorf("its table holds the collection %q, but the id now stands for %q. "+
		"Discover again with --state, or set stream_name for each in the collections setting", owner.Name, s.Collection.Name)
}
