package preflight

import (
	"context"
	"fmt"
	"slices"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"

	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

// checkViews refuses a view that could load in plain what another collection's
// masks hide, until the view has an entry of its own.
func (k checker) checkViews(ctx context.Context, p *plan.Plan) error {
	masked := p.Masks.ByDatabase
	definitions := map[string]map[string]source.ViewDefinition{}
	for _, s := range p.Streams {
		view := s.Collection
		if view.Kind != "view" || masked[view.Database] == nil || len(k.settings.NamedRules(view)) > 0 {
			continue
		}
		if definitions[view.Database] == nil {
			found, err := k.client.ViewDefinitions(ctx, view.Database)
			if err != nil {
				return fmt.Errorf("listing the views of %s: %w", view.Database, err)
			}
			definitions[view.Database] = found
		}
		if leak := viewLeak(view.Name, definitions[view.Database], masked[view.Database]); leak != "" {
			return config.InputError{Err: fmt.Errorf("the view %s %s. Deselect it, or give it an entry of its own in collections: "+
				"with its own exclude_fields or hash_fields, or `%s: {}` to load it as it is", view, leak, view.Name)}
		}
	}
	return nil
}

// viewLeak says how a view gets around a mask, or returns "". It does not if the
// same masks apply to it, and it leaves the masked fields where they are.
func viewLeak(view string, definitions map[string]source.ViewDefinition, masked map[string]plan.Hiding) string {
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
		for _, mask := range []*record.Mask{masked[name].Fields, masked[name].Maps} {
			if mask != nil && (copiesAll || slices.ContainsFunc(copied, mask.Touches) || !own.Covers(mask)) {
				return fmt.Sprintf("reads %s, whose masked fields it could load in plain", name)
			}
		}
	}
	return ""
}
