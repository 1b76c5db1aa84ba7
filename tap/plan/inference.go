package plan

import (
	"fmt"
	"slices"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// Question asks what a collection's documents hold.
type Question struct {
	Collection source.Collection
	Rule       config.Rule
	// Blank is an empty survey that looks as deep as the answer must.
	Blank *table.Survey
	// Thorough asks for every document, if that is cheap.
	Thorough bool
}

// Answer has surveys of the oldest documents, of the newest, and of all that were read.
type Answer struct{ Oldest, Newest, All *table.Survey }

// inference decides one stream's inferred columns.
type inference struct {
	settings *config.Settings
	history  History
	treat    table.Treatments
	declared table.Columns
	// offered are the catalog's inferred columns that are selected.
	offered table.Columns
}

// fromFormat1 reports whether the table has inferred columns that no bookmark lists.
func (in inference) fromFormat1() bool {
	return in.history.Method != "" && in.history.Table.Tables == nil && in.history.Contents != ""
}

// jsonAsText reports whether the table has objects as text, which cannot be expanded.
func (in inference) jsonAsText() bool {
	return in.history.Table.JSONText || (in.fromFormat1() && in.settings.Maps.Flattens())
}

func (in inference) depth() int {
	if depth, _ := in.settings.Maps.Flattening(); !in.jsonAsText() {
		return depth
	}
	return 0
}

func (in inference) question(collection source.Collection, rule config.Rule, thorough bool) Question {
	return Question{collection, rule, table.NewSurvey(in.settings.Values().PlainWriter(), in.depth()), thorough}
}

// basis changes whenever the documents may give other columns than they did.
func (in inference) basis(contents, uuid string) string {
	return digest(contents, uuid, fmt.Sprint(in.depth(), in.declared.Properties().Names()))
}

// grow returns the remembered columns, with those that an answer and the last runs' overflow earn. Either may be nil.
func (in inference) grow(answer *Answer, overflowed []table.Sighting) *table.Growth {
	g := table.NewGrowth(in.naming(), slices.Concat(in.declared, in.history.Table.Inferred))
	if answer != nil {
		if in.fromFormat1() {
			for _, c := range table.Format1Columns(answer.Oldest, answer.Newest) {
				if in.treat(c.Path) != table.LeftOut {
					g.Adopt(c)
				}
			}
		}
		g.Add(answer.All.Sightings(in.treat), false)
		g.AddMissing(in.offered)
	}
	g.Add(slices.DeleteFunc(slices.Clone(overflowed), func(s table.Sighting) bool {
		return !in.fills(table.Column{Path: s.Path, Kind: s.Fits})
	}), true)
	return g
}

func (in inference) naming() table.Naming {
	n := table.Naming{
		Layout: in.settings.Layout(), Depth: in.depth(), Separator: in.settings.Separator, Others: map[string]table.Kind{},
	}
	if in.settings.Maps.Flattens() {
		n.MaxBytes = in.settings.MaxKeyLength - 1
	}
	remembered := in.history.Table.Tables[in.history.Name]
	for name := range remembered {
		n.Others[name] = remembered.Type(name).NonNull()
	}
	for _, c := range in.history.Table.Inferred {
		delete(n.Others, c.Name)
	}
	return n
}

// fills reports whether a column can get a value under the present settings.
func (in inference) fills(c table.Column) bool {
	if c.Declared != nil {
		return true
	}
	switch treatment := in.treat(c.Path); {
	case len(c.Path) > in.depth()+1:
		return false
	case treatment == table.Hashed:
		return c.Kind&(table.String|table.Array) != 0
	case treatment == table.LeadsToShown:
		return c.Kind&(table.Object|table.Array) != 0
	default:
		return treatment == table.Shown
	}
}

// Discovery infers the columns that a catalog offers for a stream. A sync decides
// for itself, so they serve to select from.
type Discovery struct {
	Question Question
	in       inference
}

// Discovery returns what must be asked of a collection.
func (v Inventory) Discovery(id string, collection source.Collection) Discovery {
	rule := v.Settings.RuleFor(collection)
	in := inference{settings: v.Settings, history: v.Histories[id], treat: rule.Mask("").Treats}
	return Discovery{in.question(collection, rule, false), in}
}

// Fields returns the properties for the catalog.
func (d Discovery) Fields(answer Answer) singer.Object {
	return d.in.grow(&answer, d.in.history.Table.New).Columns.Where(d.in.fills).Sorted().Offer()
}
