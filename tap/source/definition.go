package source

import (
	"context"
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// ViewDefinition is what a view's pipeline does with the data that it reads.
type ViewDefinition struct {
	// Sources are the collections and views that it reads.
	Sources []string
	// Copied are the top-level fields whose values it may put under another name.
	Copied []string
	// CopiesAll is true if it may do so with any field.
	CopiesAll bool
}

// ViewDefinitions returns a database's views by name, or none if the user may not list them.
func (c *Client) ViewDefinitions(ctx context.Context, database string) (map[string]ViewDefinition, error) {
	command := bson.D{{Key: "listCollections", Value: 1}, {Key: "filter", Value: bson.M{"type": "view"}}}
	infos, err := c.collect(ctx, func() (*cursor, error) { return c.openOnPrimary(ctx, database, command) })
	if errors.Is(err, ErrUnauthorized) {
		err = nil
	}
	views := map[string]ViewDefinition{}
	for _, info := range infos {
		var view ViewDefinition
		if options := raw.Document(info, "options"); options != nil {
			view.addSource(raw.Field(options, "viewOn"))
			view.read(raw.Field(options, "pipeline"))
			views[raw.Field(info, "name").StringValue()] = view
		}
	}
	return views, err
}

func (v *ViewDefinition) addSource(source bson.RawValue) {
	if qualified, ok := source.DocumentOK(); ok {
		source = raw.Field(qualified, "coll")
	}
	if name, ok := source.StringValueOK(); ok {
		v.Sources = append(v.Sources, strings.TrimPrefix(name, "system.buckets."))
	}
}

// read walks a pipeline to any depth, and so through $facet and sub-pipelines.
func (v *ViewDefinition) read(value bson.RawValue) {
	if text, _ := value.StringValueOK(); strings.HasPrefix(text, "$") {
		field, _, _ := strings.Cut(text[1:], ".")
		v.Copied, v.CopiesAll = append(v.Copied, field), v.CopiesAll || field == "$ROOT" || field == "$CURRENT"
	}
	if !raw.Nests(value) {
		return
	}
	for name, argument := range raw.Fields(value.Value) {
		switch string(name) {
		case "$match":
			continue
		case "$unionWith":
			v.addSource(argument)
		case "$lookup", "$graphLookup":
			options, _ := argument.DocumentOK()
			v.addSource(raw.Field(options, "from"))
			v.CopiesAll = true
		case "$facet", "$getField":
			v.CopiesAll = true
		}
		v.read(argument)
	}
}
