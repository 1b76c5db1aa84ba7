package tap

import (
	"fmt"
	"slices"

	"tap-mongodb/tap/source"
	"tap-mongodb/tap/streammap"
)

// claims lists the selected streams first. The other collections and bookmarks
// follow, so that a name does not depend on the selection.
func (p *plan) claims(settings *Settings, bookmarks map[string]*Bookmark) []claim {
	var claims []claim
	seenIDs, seenCollections := map[string]bool{}, map[string]bool{}
	add := func(id string, collection source.Collection) {
		c := claim{full: settings.fullName(collection), qualified: collection.Name, fixed: settings.ruleFor(collection).StreamName}
		if settings.Databases != nil {
			c.qualified = collection.String()
		}
		if b := bookmarks[id]; b != nil && c.fixed == "" {
			c.fixed = b.Stream
		}
		claims, seenIDs[id], seenCollections[collection.String()] = append(claims, c), true, true
	}
	for _, s := range p.streams {
		add(s.id, s.collection)
	}
	for i, id := range settings.streamIDs(p.collections, bookmarks) {
		if !seenIDs[id] && !seenCollections[p.collections[i].String()] {
			add(id, p.collections[i])
		}
	}
	for id, b := range bookmarks {
		if !seenIDs[id] && !seenCollections[b.Database+"."+b.Collection] && b.Stream != "" {
			claims = append(claims, claim{fixed: b.Stream})
		}
	}
	return claims
}

// name gives each stream a table of its own, and then its stream maps. known are the ids that a map may name.
func (p *plan) name(settings *Settings, known []string) error {
	claims := p.claims(settings, p.bookmarks)
	names := assignNames(claims)
	if err := settings.maps.CheckNames(slices.Concat(known, names)); err != nil {
		return err
	}
	aliases := map[string]bool{}
	for i, s := range p.streams {
		s.name = names[i]
		if err := s.chooseOutputs(); err != nil {
			return err
		}
		for _, output := range s.outputs {
			aliases[tableOf(output.Name)] = aliases[tableOf(output.Name)] || output.Name != s.name
		}
	}

	owners, afresh := map[string]string{}, assignNames(p.claims(settings, nil))
	for i, s := range p.streams {
		keepsName := slices.ContainsFunc(s.outputs, func(output *streammap.Output) bool { return output.Name == s.name })
		switch {
		case keepsName && claims[i].fixed == "" && aliases[tableOf(s.name)]:
			if err := s.yieldName(claims[i].suffixed()); err != nil {
				return err
			}
		case keepsName && s.name != afresh[i] && !aliases[tableOf(afresh[i])]:
			s.log.Info(fmt.Sprintf("it keeps the name %q, but after a full refresh it would be %q. To keep its table, set collections.%s.stream_name to %[1]q",
				s.name, afresh[i], s.collection.Name))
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

// yieldName leaves the stream's name to another's alias.
func (s *stream) yieldName(instead string) error {
	s.log.Info(fmt.Sprintf("it is emitted as %q, since a stream map gives its name to another stream", instead))
	s.name = instead
	return s.chooseOutputs()
}
