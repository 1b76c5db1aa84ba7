// Package configure loads a tap's or a target's settings by their JSON Schema,
// from files and the environment, and describes them for --about.
package configure

import (
	"encoding/json"
	"fmt"
	"slices"

	"tap-mongodb/singer"
)

// envSource is the --config value that stands for environment variables.
const envSource = "ENV"

// Load merges the files in order, then the environment if ENV is among
// the sources, and returns settings that are tidy, complete and valid.
func Load(sources []string, envPrefix string, schema singer.Schema) (json.RawMessage, error) {
	return loadConfig(sources, []string{envPrefix}, schema, func(settings singer.Object) singer.Object {
		return restoreAmbiguousDates(restoreNulls(settings, schema), schema)
	})
}

// LoadForTarget is Load for a target, which must not take the values that
// Meltano exports for the tap. Variables with a later prefix win.
func LoadForTarget(sources, envPrefixes []string, schema singer.Schema) (json.RawMessage, error) {
	return loadConfig(sources, envPrefixes, schema, func(settings singer.Object) singer.Object { return settings })
}

func loadConfig(sources, envPrefixes []string, schema singer.Schema, restore func(singer.Object) singer.Object) (json.RawMessage, error) {
	var merged singer.Object
	origins := map[string]string{}
	merge := func(origin string, settings singer.Object) {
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
		merge(path, restore(settings))
	}
	if slices.Contains(sources, envSource) {
		for _, prefix := range envPrefixes {
			settings, err := readEnvironment(prefix, schema)
			if err != nil {
				return nil, fmt.Errorf("config %s: %w", envSource, err)
			}
			merge(envSource, settings)
		}
	}

	// Each setting is checked alone, so that an error can name its file.
	validate := schema.Validator()
	for _, setting := range merged {
		tidied, err := tidy("", singer.Object{setting}.JSON(), schema)
		if err == nil && tidied != nil {
			err = validate(tidied)
		}
		if err != nil {
			return nil, fmt.Errorf("config %s: %w", origins[setting.Name], err)
		}
	}
	tidied, err := tidy("", merged.JSON(), schema)
	settings := singer.Members(tidied)
	for _, property := range schema.Properties() {
		if singer.Schema(property.Value).Keyword("keepEmpty").Bool() && merged.Get(property.Name) != nil && settings.Get(property.Name) == nil {
			settings.Set(property.Name, singer.Quote(""))
		}
	}
	return withDefaults(settings, schema).JSON(), err
}

func readConfig(path string) (singer.Object, error) {
	text, err := singer.ReadText(path)
	if err != nil {
		return nil, err
	}
	var settings singer.Object
	if err := singer.DecodeJSON(text, &settings); err != nil {
		return nil, err
	}
	return settings, checkRepeats("", settings)
}

func withDefaults(settings singer.Object, schema singer.Schema) singer.Object {
	for _, property := range schema.Properties() {
		definition := singer.Schema(property.Value)
		value, fallback := settings.Get(property.Name), definition.Keyword("default")
		if value == nil && fallback.Exists() {
			settings.Set(property.Name, json.RawMessage(fallback.Raw))
		} else if value != nil && definition.Sub("properties") != nil {
			settings.Set(property.Name, withDefaults(singer.Members(value), definition).JSON())
		}
	}
	return settings
}
