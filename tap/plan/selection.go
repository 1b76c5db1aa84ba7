package plan

import (
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"

	"tap-mongodb/tap/config"

	"tap-mongodb/singer"
	"tap-mongodb/tap/table"
)

// applySelect honours the parts of Meltano's select that reach inside a
// document, where the catalog declares nothing for Meltano to switch off.
func (s *Stream) applySelect(entry *singer.Entry) error {
	selection := config.MeltanoSelection(entry.ID)
	if selection.Included == nil && selection.Excluded == nil {
		return nil
	}
	columns := entry.Schema.Properties()
	pending := slices.DeleteFunc(selection.Excluded, func(pattern string) bool {
		top, _, nested := strings.Cut(pattern, ".")
		isColumn := slices.ContainsFunc(columns.Names(), func(name string) bool { return spelling.Glob(top, name) })
		// Without inference or events, the flat layout loads only its columns.
		onlyColumns := s.Settings.Flat() && !s.Settings.InferSchema && len(s.Settings.EventFields) == 0
		return (!nested && isColumn) || (onlyColumns && !isColumn && top != "document") || slices.ContainsFunc(entry.Deselected(), func(off []string) bool {
			return strings.HasPrefix(pattern+".", strings.Join(off, ".")+".")
		})
	})
	for _, path := range deselectedFields(s.Settings, pending) {
		if config.CheckPath(path) != nil {
			return fmt.Errorf("select cannot exclude %s: a wildcard reaches only declared columns, not the fields in a document; name each field in full", path)
		}
		if !slices.Contains(s.Rule.Exclude, path) {
			s.Rule.Exclude = append(s.Rule.Exclude, path)
		}
	}
	for _, pattern := range selection.Included {
		top, inner, nested := strings.Cut(pattern, ".")
		column := singer.Schema(columns.Get(top))
		holdsFields := top == "document" || (!table.IsEnvelope(top) && column.Sub("properties") == nil && column.Sub("items").Sub("properties") == nil)
		whole := slices.ContainsFunc(selection.Included, func(other string) bool { return spelling.Glob(other, top) || other == top+".*" })
		if nested && column != nil && holdsFields && !whole && s.Rule.Include == nil {
			return fmt.Errorf("select names %s, but would load all of %s, not just %s; list the wanted fields in include_fields", pattern, top, inner)
		}
	}
	return nil
}

// deselectedFields turns select's property patterns into paths in the document.
func deselectedFields(s *config.Settings, patterns []string) (paths []string) {
	for _, pattern := range patterns {
		top, _, _ := strings.Cut(pattern, ".")
		if path, inDocument := strings.CutPrefix(pattern, "document."); inDocument {
			paths = append(paths, path)
		} else if top != "_id" && !table.IsEnvelope(top) && !s.WantsField(top) {
			paths = append(paths, pattern)
		}
	}
	return paths
}
