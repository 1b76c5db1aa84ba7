package configure

import (
	"encoding/json"
	"os"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/singer/spelling"
)

// UnderMeltano reports whether Meltano wrote the config. It turns every dotted
// key, at any depth outside lists, into nested objects.
func UnderMeltano() bool { return os.Getenv("MELTANO_EXTRACTOR_NAME") != "" }

// restoreNulls puts back the nulls that Meltano drops from inside settings, where
// they mean something: a field to remove, or a value in a query. It also exports
// each object setting as a variable, flattened but with its nulls.
func restoreNulls(settings singer.Object, schema singer.Schema) singer.Object {
	for _, property := range schema.Properties() {
		exported := []byte(os.Getenv("MELTANO_EXTRACT_" + strings.ToUpper(property.Name)))
		if !singer.Schema(property.Value).Allows("object") || !json.Valid(exported) {
			continue
		}
		for _, leaf := range singer.Members(exported) {
			if string(leaf.Value) == "null" {
				path := strings.Split(strings.ReplaceAll(property.Name+"."+leaf.Name, `\.`, "\x00"), ".")
				settings = withNull(settings, path)
			}
		}
	}
	return settings
}

// restoreAmbiguousDates puts back a date such as 01/02/2024, so that it is
// refused. Meltano writes its guess to the config, and exports what was typed.
func restoreAmbiguousDates(settings singer.Object, schema singer.Schema) singer.Object {
	for _, property := range schema.Properties() {
		typed := os.Getenv("MELTANO_EXTRACT_" + strings.ToUpper(property.Name))
		if spelling.IsAmbiguousDate(typed) && singer.Schema(property.Value).Keyword("format").Str == "iso-date" {
			settings.Set(property.Name, singer.Quote(typed))
		}
	}
	return settings
}

func withNull(object singer.Object, path []string) singer.Object {
	name := strings.ReplaceAll(path[0], "\x00", ".")
	switch present := object.Get(name); {
	case len(path) == 1 && present == nil:
		object.Set(name, json.RawMessage("null"))
	case len(path) > 1 && (present == nil || present[0] == '{'):
		object.Set(name, withNull(singer.Members(present), path[1:]).JSON())
	}
	return object
}
