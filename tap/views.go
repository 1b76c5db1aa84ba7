package tap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// masks are a collection's two layers of hiding: its fields' mask, and that of its stream maps.
type masks struct{ fields, maps *record.Mask }

// checkViews refuses a view that could load in plain what another collection's
// masks hide, until the view has an entry of its own.
func (t *Tap) checkViews(ctx context.Context, p *plan) error {
	var masked map[string]map[string]masks
	definitions := map[string]map[string]source.ViewDefinition{}
	for _, s := range p.streams {
		view := s.collection
		if view.Kind != "view" || t.settings.hasEntry(view) {
			continue
		}
		if masked == nil {
			masked = t.settings.maskedCollections(p)
		}
		if masked[view.Database] == nil {
			continue
		}
		if definitions[view.Database] == nil {
			found, err := t.client.ViewDefinitions(ctx, view.Database)
			if err != nil {
				return fmt.Errorf("listing the views of %s: %w", view.Database, err)
			}
			definitions[view.Database] = found
		}
		if leak := viewLeak(view.Name, definitions[view.Database], masked[view.Database]); leak != "" {
			return InputError{fmt.Errorf("the view %s %s. Deselect it, or give it an entry of its own in collections: "+
				"with its own exclude_fields or hash_fields, or `%s: {}` to load it as it is", view, leak, view.Name)}
		}
	}
	return nil
}

// viewLeak says how a view gets around a mask, or returns "". It does not if the
// same masks apply to it, and it leaves the masked fields where they are.
func viewLeak(view string, definitions map[string]source.ViewDefinition, masked map[string]masks) string {
	if _, visible := definitions[view]; !visible {
		if _, isMasked := masked[view]; isMasked && len(masked) == 1 {
			return ""
		}
		return "may read a collection with masked fields: the user lacks the listCollections right to see its definition"
	}
	read, copied, copiesAll := []string{view}, []string{}, false
	for i := 0; i < len(read); i++ {
		definition := definitions[read[i]]
		copied, copiesAll = append(copied, definition.Copied...), copiesAll || definition.CopiesAll
		for _, name := range definition.Sources {
			if !slices.Contains(read, name) {
				read = append(read, name)
			}
		}
	}
	own := masked[view]
	for _, name := range read[1:] {
		for _, mask := range []*record.Mask{masked[name].fields, masked[name].maps} {
			if mask != nil && (copiesAll || slices.ContainsFunc(copied, mask.Touches) || (!own.fields.Covers(mask) && !own.maps.Covers(mask))) {
				return fmt.Sprintf("reads %s, whose masked fields it could load in plain", name)
			}
		}
	}
	return ""
}

// hasEntry reports whether collections names this one, and not just by a glob.
func (s *Settings) hasEntry(collection source.Collection) bool {
	return slices.ContainsFunc(s.rules, func(rule collectionRule) bool { return rule.names(collection) })
}

// maskedCollections returns those with any mask, selected or not, by database and name.
func (s *Settings) maskedCollections(p *plan) map[string]map[string]masks {
	selected := map[string]*stream{}
	for _, stream := range p.streams {
		selected[stream.collection.String()] = stream
	}
	masked := map[string]map[string]masks{}
	for i, id := range s.streamIDs(p.collections, nil) {
		collection := p.collections[i]
		var found masks
		if stream := selected[collection.String()]; stream != nil {
			found = masks{stream.format.Mask, s.mapsMask(stream.format.Columns, stream.id, stream.name)}
		} else {
			rule := s.ruleFor(collection)
			exclude := append(rule.Exclude, s.deselectedFields(singer.MeltanoSelection(id).Excluded)...)
			found.fields = record.NewMask(splitPaths(rule.Include), splitPaths(exclude), splitPaths(rule.Hash), "")
			found.maps = s.mapsMask(nil, id, rule.StreamName, collection.Name)
		}
		if found != (masks{}) {
			if masked[collection.Database] == nil {
				masked[collection.Database] = map[string]masks{}
			}
			masked[collection.Database][collection.Name] = found
		}
	}
	return masked
}

// mapsMask describes the fields that a stream's maps remove or overwrite. With
// nil columns, any name that a map sets may be a field.
func (s *Settings) mapsMask(columns singer.Object, names ...string) *record.Mask {
	var include, exclude [][]string
	for _, entry := range s.StreamMaps {
		pattern := entry.Name
		if copied := gjson.GetBytes(entry.Value, "__source__"); copied.Str != "" {
			pattern = copied.Str
		}
		if !gjson.ParseBytes(entry.Value).IsObject() || !slices.ContainsFunc(names, func(name string) bool { return singer.Glob(pattern, name) }) {
			continue
		}
		for _, name := range singer.Members(entry.Value).Names() {
			switch {
			case name == "__else__", name == "document":
				include = [][]string{}
			case s.flat() && !strings.HasPrefix(name, "__") && !table.IsEnvelope(name) && !s.wantsField(name) && (columns == nil || columns.Get(name) != nil):
				exclude = append(exclude, []string{name})
			}
		}
	}
	return record.NewMask(include, exclude, nil, "")
}
