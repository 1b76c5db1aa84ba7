package plan

import (
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"

	"github.com/tidwall/gjson"
)

// Hiding is a collection's two layers of masks: that of its field lists, and that of its stream maps.
type Hiding struct{ Fields, Maps *record.Mask }

// Covers reports whether one of the layers hides all that a mask does.
func (h Hiding) Covers(mask *record.Mask) bool { return h.Fields.Covers(mask) || h.Maps.Covers(mask) }

// Masks knows what is hidden of every collection, selected or not, so that
// its documents do not get out in plain under another name.
type Masks struct {
	// ByDatabase holds the collections with any mask, by database and name.
	ByDatabase map[string]map[string]Hiding

	settings *config.Settings
	names    map[string][]source.Collection // that each UUID has or had
}

func newMasks(v Inventory, streams []*Stream) *Masks {
	m := &Masks{ByDatabase: map[string]map[string]Hiding{}, settings: v.Settings, names: map[string][]source.Collection{}}
	selected := map[string]*Stream{}
	for _, s := range streams {
		selected[s.Collection.String()] = s
	}
	for _, collection := range slices.Concat(v.Collections, v.loaded()) {
		if collection.UUID != "" {
			m.names[collection.UUID] = append(m.names[collection.UUID], collection)
		}
		var hiding Hiding
		if s := selected[collection.String()]; s != nil {
			hiding = Hiding{s.Format.Mask, mapsMask(v.Settings, s.fields.Paths, s.ID, s.Name)}
		} else {
			hiding = m.bySettings(collection)
		}
		if hiding != (Hiding{}) {
			if m.ByDatabase[collection.Database] == nil {
				m.ByDatabase[collection.Database] = map[string]Hiding{}
			}
			m.ByDatabase[collection.Database][collection.Name] = hiding
		}
	}
	return m
}

// bySettings returns what would be hidden of a collection that has no stream.
func (m *Masks) bySettings(collection source.Collection) Hiding {
	id, rule := Inventory{Settings: m.settings}.StreamIDs([]source.Collection{collection})[0], m.settings.RuleFor(collection)
	rule.Exclude = append(rule.Exclude, deselectedFields(m.settings, config.MeltanoSelection(id).Excluded)...)
	return Hiding{rule.Mask(""), mapsMask(m.settings, nil, id, rule.StreamName, collection.Name)}
}

func (m *Masks) of(collection source.Collection) Hiding {
	if hiding, known := m.ByDatabase[collection.Database][collection.Name]; known {
		return hiding
	}
	return m.bySettings(collection)
}

// RenameError refuses a collection that has lost its masks by a rename.
type RenameError struct{ From, To string }

func (e *RenameError) Error() string {
	return fmt.Sprintf("the collection %s was named %s, whose masked fields it would load in plain. Give it an entry of its own in collections: "+
		"with its own exclude_fields or hash_fields, or `%[1]s: {}` to load it as it is", e.To, e.From)
}

func (m *Masks) checkRename(from string, to source.Collection) error {
	before, after := m.of(source.Collection{Database: to.Database, Name: from}), m.of(to)
	if from == to.Name || len(m.settings.NamedRules(to)) > 0 || (after.Covers(before.Fields) && after.Covers(before.Maps)) {
		return nil
	}
	return &RenameError{From: from, To: to.Name}
}

func (m *Masks) checkOrigin(found source.Collection) error {
	for _, former := range m.names[found.UUID] {
		if former.Database == found.Database && former.Name != found.Name {
			if err := m.checkRename(former.Name, found); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOrigins looks at the collections that the catalog lacks too. Once this
// run has moved the bookmarks on, no later one could tell what they were named.
func (p *Plan) checkOrigins() error {
	listed := source.ByName(p.Listed)
	for _, s := range p.Streams {
		delete(listed, s.Collection.String())
	}
	for _, collection := range p.Collections {
		if _, deselected := listed[collection.String()]; !deselected && p.Settings.Admits(collection.Name) {
			if err := p.Masks.checkOrigin(collection); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckRename returns a *RenameError if the stream may not read what had another name in its database.
func (s *Stream) CheckRename(from string) error { return s.masks.checkRename(from, s.Collection) }

// CheckOrigin is CheckRename for the collection that has the stream's name now, under each name that it is known by.
func (s *Stream) CheckOrigin(found source.Collection) error { return s.masks.checkOrigin(found) }

// HasMaskedNeighbour reports whether a rename could bring the stream documents that it may not load.
func (s *Stream) HasMaskedNeighbour() bool {
	return (len(s.masks.ByDatabase[s.Collection.Database]) > 0 || s.Settings.MasksByGlob()) && len(s.Settings.NamedRules(s.Collection)) == 0
}

// IsNewcomer reports whether the collection exists, and is not the one that the stream's last run read.
func (s *Stream) IsNewcomer() bool {
	return s.Collection.UUID != "" && s.Collection.UUID != s.inference.history.Collection.UUID
}

// mapsMask describes the fields that a stream's maps remove or overwrite. With
// nil paths of columns, any name that a map sets may be a field.
func mapsMask(s *config.Settings, paths map[string][]string, names ...string) *record.Mask {
	var include, exclude [][]string
	for _, entry := range s.StreamMaps {
		pattern := entry.Name
		if copied := gjson.GetBytes(entry.Value, "__source__"); copied.Str != "" {
			pattern = copied.Str
		}
		if !gjson.ParseBytes(entry.Value).IsObject() || !slices.ContainsFunc(names, func(name string) bool { return spelling.Glob(pattern, name) }) {
			continue
		}
		for _, name := range singer.Members(entry.Value).Names() {
			switch {
			case name == "__else__", name == "document":
				include = [][]string{}
			case paths[name] != nil:
				exclude = append(exclude, paths[name])
			case s.Flat() && paths == nil && !strings.HasPrefix(name, "__") && s.Layout().IsField(name):
				exclude = append(exclude, []string{name})
			}
		}
	}
	return record.NewMask(include, exclude, nil, "")
}
