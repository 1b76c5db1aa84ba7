package singer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"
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
		merge(path, restoreNulls(settings, schema))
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

// readEnvironment takes each setting from its variable, in the process or else
// in ./.env. Every value is text here; tidy gives it its type.
func readEnvironment(prefix string, schema Schema) (Object, error) {
	text, err := readText(".env")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(".env: %w", err)
	}
	variables, err := godotenv.UnmarshalBytes(text)
	if err != nil {
		// The library's message quotes the file.
		return nil, errors.New(".env is not a list of NAME=value lines; check its quotes")
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}

	known := schema.Properties().Names()
	var settings Object
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		suffix, ours := strings.CutPrefix(variable, prefix)
		if !ours || variables[variable] == "" {
			continue
		}
		// Meltano and Kubernetes set variables of their own under this prefix,
		// so only a near miss is taken for a mistake.
		switch name, distance := nearest(strings.ToLower(suffix), known); {
		case distance == 0:
			settings.Set(name, Quote(variables[variable]))
		case distance <= 2 && !strings.HasPrefix(suffix, "_"):
			return nil, fmt.Errorf("unknown variable %s; did you mean %s?", variable, prefix+strings.ToUpper(name))
		}
	}
	return settings, nil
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
