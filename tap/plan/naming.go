package plan

import (
	"cmp"
	"fmt"
	"slices"

	"tap-mongodb/tap/source"
	"tap-mongodb/tap/streammap"
)

// claims lists the selected streams first. The other collections and bookmarks
// follow, so that a name does not depend on the selection.
func (v Inventory) claims(streams []*Stream) []claim {
	settings := v.Settings
	var claims []claim
	seenIDs, seenCollections := map[string]bool{}, map[string]bool{}
	add := func(id string, collection source.Collection) {
		c := claim{full: fullName(settings, collection), qualified: collection.Name, fixed: settings.RuleFor(collection).StreamName}
		if settings.Databases != nil {
			c.qualified = collection.String()
		}
		c.fixed = cmp.Or(c.fixed, v.Histories[id].Name)
		claims, seenIDs[id], seenCollections[collection.String()] = append(claims, c), true, true
	}
	for _, s := range streams {
		add(s.ID, s.Collection)
	}
	for i, id := range v.StreamIDs(v.Collections) {
		if !seenIDs[id] && !seenCollections[v.Collections[i].String()] {
			add(id, v.Collections[i])
		}
	}
	for id, history := range v.Histories {
		if !seenIDs[id] && !seenCollections[history.Collection.String()] {
			claims = append(claims, claim{fixed: history.Name})
		}
	}
	return claims
}

// name gives each stream a table of its own, and then its stream maps. known are the ids that a map may name.
func (v Inventory) name(streams []*Stream, known []string) error {
	claims := v.claims(streams)
	names := assignNames(claims)
	if err := v.Settings.Maps.CheckNames(slices.Concat(known, names)); err != nil {
		return err
	}
	aliases, claimants := map[string]bool{}, map[string]int{}
	for _, c := range claims {
		claimants[conformed(plainName(c.full))]++
	}
	for i, s := range streams {
		s.Name, s.HasTwin = names[i], claims[i].fixed == "" && claimants[conformed(names[i])] > 1
		if err := s.chooseOutputs(); err != nil {
			return err
		}
		for _, output := range s.Outputs {
			aliases[tableOf(output.Name)] = aliases[tableOf(output.Name)] || output.Name != s.Name
		}
	}

	owners, afresh := map[string]string{}, assignNames(Inventory{Settings: v.Settings, Collections: v.Collections}.claims(streams))
	for i, s := range streams {
		keepsName := slices.ContainsFunc(s.Outputs, func(output *streammap.Output) bool { return output.Name == s.Name })
		switch {
		case keepsName && claims[i].fixed == "" && aliases[tableOf(s.Name)]:
			if err := s.yieldName(claims[i].suffixed()); err != nil {
				return err
			}
		case keepsName && s.Name != afresh[i] && !aliases[tableOf(afresh[i])]:
			s.log.Info(fmt.Sprintf("it keeps the name %q, but after a full refresh it would be %q. To keep its table, set collections.%s.stream_name to %[1]q",
				s.Name, afresh[i], s.Collection.Name))
		}
		for _, output := range s.Outputs {
			table := tableOf(output.Name)
			if other, taken := owners[table]; taken {
				return fmt.Errorf("the streams %s and %s would both load the table %q; give one another stream_name or __alias__", other, s.ID, table)
			}
			owners[table] = s.ID
		}
	}
	return nil
}

// yieldName leaves the stream's name to another's alias.
func (s *Stream) yieldName(instead string) error {
	s.log.Info(fmt.Sprintf("it is emitted as %q, since a stream map gives its name to another stream", instead))
	s.Name = instead
	return s.chooseOutputs()
}
