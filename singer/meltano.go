package singer

import (
	"encoding/json"
	"os"
	"strings"
)

// UnderMeltano reports whether Meltano wrote the config. It turns every dotted
// key, at any depth outside lists, into nested objects.
func UnderMeltano() bool { return os.Getenv("MELTANO_EXTRACTOR_NAME") != "" }

// restoreNulls puts back the nulls that Meltano drops from inside settings, where
// they mean something: a field to remove, or a value in a query. It also exports
// each object setting as a variable, flattened but with its nulls.
func restoreNulls(settings Object, schema Schema) Object {
	for _, property := range schema.Properties() {
		exported := []byte(os.Getenv("MELTANO_EXTRACT_" + strings.ToUpper(property.Name)))
		if !Schema(property.Value).Allows("object") || !json.Valid(exported) {
			continue
		}
		for _, leaf := range Members(exported) {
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
func restoreAmbiguousDates(settings Object, schema Schema) Object {
	for _, property := range schema.Properties() {
		typed := os.Getenv("MELTANO_EXTRACT_" + strings.ToUpper(property.Name))
		if _, ambiguous := yearFirst(typed); ambiguous && Schema(property.Value).Keyword("format").Str == "iso-date" {
			settings.Set(property.Name, Quote(typed))
		}
	}
	return settings
}

func withNull(object Object, path []string) Object {
	name := strings.ReplaceAll(path[0], "\x00", ".")
	switch present := object.Get(name); {
	case len(path) == 1 && present == nil:
		object.Set(name, json.RawMessage("null"))
	case len(path) > 1 && (present == nil || present[0] == '{'):
		object.Set(name, withNull(Members(present), path[1:]).JSON())
	}
	return object
}
