package singer

import (
	"encoding/json"
	"fmt"
	"slices"
)

// envSource is the --config value that stands for environment variables.
const envSource = "ENV"

// LoadConfig merges the files in order, then the environment if ENV is among
// the sources, and returns settings that are tidy, complete and valid.
func LoadConfig(sources []string, envPrefix string, schema Schema) (json.RawMessage, error) {
	var merged Object
	origins := map[string]string{}
	merge := func(origin string, settings Object) {
		for _, setting := range settings {
			merged.Set(setting.Name, setting.Value)
			origins[setting.Name] = origin
		}
	}
	for _, path := range sources {
		if path == envSource {
			continue
		}
		settings, err := readConfig(path)
		if err != nil {
			return nil, fmt.Errorf("config %s: %w", path, err)
		}
		merge(path, restoreAmbiguousDates(restoreNulls(settings, schema), schema))
	}
	if slices.Contains(sources, envSource) {
		settings, err := readEnvironment(envPrefix, schema)
		if err != nil {
			return nil, fmt.Errorf("config %s: %w", envSource, err)
		}
		merge(envSource, settings)
	}

	// Each setting is checked alone, so that an error can name its file.
	validate := schema.Validator()
	for _, setting := range merged {
		tidied, err := tidy("", Object{setting}.JSON(), schema)
		if err == nil && tidied != nil {
			err = validate(tidied)
		}
		if err != nil {
			return nil, fmt.Errorf("config %s: %w", origins[setting.Name], err)
		}
	}
	tidied, err := tidy("", merged.JSON(), schema)
	return withDefaults(Members(tidied), schema).JSON(), err
}

func readConfig(path string) (Object, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var settings Object
	if err := DecodeJSON(text, &settings); err != nil {
		return nil, err
	}
	return settings, checkRepeats("", settings)
}

func withDefaults(settings Object, schema Schema) Object {
	for _, property := range schema.Properties() {
		definition := Schema(property.Value)
		value, fallback := settings.Get(property.Name), definition.Keyword("default")
		if value == nil && fallback.Exists() {
			settings.Set(property.Name, json.RawMessage(fallback.Raw))
		} else if value != nil && definition.Sub("properties") != nil {
			settings.Set(property.Name, withDefaults(Members(value), definition).JSON())
		}
	}
	return settings
}
