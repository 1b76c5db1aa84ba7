package plan

import (
	"slices"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/singer/spelling"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/streammap"
	"tap-mongodb/tap/table"
)

// declaredColumns expands the declared objects. Nested names that Postgres would take for one are told apart.
func declaredColumns(settings *config.Settings, fields singer.Object) table.Columns {
	depth, key := settings.Maps.Flattening()
	columns, uses := table.DeclaredColumns(fields, depth, key), map[string]int{}
	stored := func(name string) string { return name[:min(len(name), table.MaxNameBytes)] }
	for _, c := range columns {
		uses[stored(c.Name)]++
	}
	for i, c := range columns {
		if len(c.Path) > 1 && (uses[stored(c.Name)] > 1 || (settings.InferSchema && c.Name != stored(c.Name))) {
			columns[i].Name = table.Shorten(c.Name, c.Field(), table.MaxNameBytes)
		}
		if depth > 0 {
			columns[i].Declared = singer.Schema(singer.Members(c.Declared).Without("properties").JSON())
		}
	}
	return columns
}

// treat is the mask's verdict, narrowed to the single fields that are selected.
func (s *Stream) treat(path []string) table.Treatment {
	switch {
	case s.only == nil || slices.ContainsFunc(s.only, func(selected []string) bool { return table.HasPrefix(path, selected) }):
		return s.Format.Mask.Treats(path)
	case slices.ContainsFunc(s.only, func(selected []string) bool { return table.HasPrefix(selected, path) }):
		return table.LeadsToShown
	}
	return table.LeftOut
}

// excludedByName returns the further fields whose columns Meltano's select excludes.
// A catalog may lack a column, and a full refresh may take the hash from its name.
func (s *Stream) excludedByName(columns table.Columns, known [][]string) (paths [][]string) {
	naming := s.inference.naming()
	for _, pattern := range config.MeltanoSelection(s.ID).Excluded {
		var named [][]string
		for _, c := range columns {
			if spelling.Glob(pattern, c.Name) || pattern == naming.Hashed(c) {
				named = append(named, c.Path)
			}
		}
		if separator := s.Settings.Separator; s.Settings.Maps.Flattens() && strings.Contains(pattern, separator) && !table.IsEnvelope(strings.Split(pattern, separator)[0]) {
			named = append(named, strings.Split(pattern, separator))
		}
		for _, path := range named {
			if !slices.ContainsFunc(slices.Concat(known, paths), func(other []string) bool { return slices.Equal(other, path) }) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// question returns what must be asked before the columns are chosen, if anything.
func (s *Stream) question(frozen bool) (_ Question, needed bool) {
	memory := s.inference.history.Table
	isDue := memory.Basis != s.Table.Basis || len(memory.Inferred) == 0 || len(memory.New) >= table.MaxNew
	return s.inference.question(s.Collection, s.Rule, true), s.Settings.InferSchema && (memory.Tables == nil || (isDue && !frozen))
}

// chooseFields gives the flat layout its columns. answer is nil if nothing was asked.
func (s *Stream) chooseFields(answer *Answer, frozen bool) {
	in, settings := s.inference, s.Settings
	growth := table.NewGrowth(table.Naming{}, in.declared)
	if settings.InferSchema {
		overflowed := in.history.Table.New
		if frozen {
			overflowed = nil
		}
		growth = in.grow(answer, overflowed)
		s.Table.Inferred = growth.Columns.Where(func(c table.Column) bool { return c.Declared == nil }).Sorted()
		s.Table.JSONText = in.jsonAsText()
		s.exclude = append(s.exclude, s.excludedByName(s.Table.Inferred, s.exclude)...)
		s.chooseMask()
		s.masked = s.Table.Inferred.Where(func(c table.Column) bool { return !in.fills(c) }).Properties()
	}
	flat := &record.Flat{Columns: in.declared, Infers: settings.InferSchema, Depth: in.depth(), KeepsClashing: !s.singleFields}
	if settings.InferSchema {
		flat.Columns = slices.Concat(in.declared, s.Table.Inferred.Where(in.fills))
	}
	flat.Keeps = func(object []string) bool {
		if settings.InferSchema {
			return s.treat(object) != table.LeftOut && (s.only == nil || s.treat(object) == table.Shown)
		}
		return len(object) > 0 && !s.singleFields
	}
	flat.Learns = func(object []string) bool {
		return settings.InferSchema && flat.Keeps(object) && growth.HasRoomIn(object)
	}

	s.fields = streammap.Fields{Paths: map[string][]string{}, Inferred: settings.InferSchema, KeepsJSON: settings.InferSchema && !s.Table.JSONText}
	for _, c := range flat.Columns {
		s.fields.Paths[c.Name] = c.Path
	}
	s.addWholes(flat)
	s.Format.Flat, s.Format.Columns = flat, withFields(settings.Layout(), s.Format.Columns, slices.Concat(flat.Columns, flat.Wholes).Properties())
	if s.fields.KeepsJSON && settings.Maps.Flattens() && !settings.Maps.Mention("") && !slices.Contains(s.keys, "namespace") {
		s.flattenNamespace()
	}
}

// addWholes lets stream maps name an object that has become several columns.
func (s *Stream) addWholes(flat *record.Flat) {
	for _, c := range slices.Concat(flat.Columns, s.Table.Inferred) {
		name := c.Path[0]
		if len(c.Path) == 1 || s.fields.Paths[name] != nil || !s.Settings.Layout().IsField(name) || !s.Settings.Maps.Mention(name) {
			continue
		}
		flat.Wholes = append(flat.Wholes, table.Column{Name: name, Path: c.Path[:1], Kind: table.Object, Declared: singer.Schema(s.Format.Columns.Get(name))})
		s.fields.Paths[name], s.fields.Wholes = c.Path[:1], append(s.fields.Wholes, name)
	}
}

// withFields puts fields in the place of those that the columns have, before the overflow.
func withFields(layout table.Layout, columns, fields singer.Object) singer.Object {
	own := slices.DeleteFunc(slices.Clone(columns), func(c singer.Member) bool { return layout.IsField(c.Name) })
	return slices.Insert(own, slices.Index(own.Names(), table.Overflow), fields...)
}

// flattenNamespace expands the last object, so that the rows need not pass through a mapper.
func (s *Stream) flattenNamespace() {
	s.fields.Flattened = true
	at := slices.Index(s.Format.Columns.Names(), "namespace")
	if at < 0 {
		return
	}
	parts := declaredColumns(s.Settings, s.Format.Columns[at:at+1])
	for _, part := range parts.Where(func(c table.Column) bool { return len(c.Path) > 1 }) {
		value, known := map[string]string{"database": s.Collection.Database, "collection": s.Collection.Name}[part.Path[1]]
		if s.Format.Constants.Set(part.Name, []byte("null")); known {
			s.Format.Constants.Set(part.Name, singer.Quote(value))
		}
	}
	s.Format.Columns = slices.Replace(s.Format.Columns, at, at+1, parts.Properties()...)
}
