package configure

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/singer/spelling"

	"github.com/joho/godotenv"
)

// readEnvironment takes each setting from its variable, in the process or else
// in ./.env. Every value is text here; tidy gives it its type.
func readEnvironment(prefix string, schema singer.Schema) (singer.Object, error) {
	text, err := singer.ReadText(".env")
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
	var settings singer.Object
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		suffix, ours := strings.CutPrefix(variable, prefix)
		if !ours || variables[variable] == "" {
			continue
		}
		// Meltano and Kubernetes set variables of their own under this prefix,
		// so only a near miss is taken for a mistake.
		switch name, distance := spelling.NearestWithDistance(strings.ToLower(suffix), known); {
		case distance == 0:
			settings.Set(name, singer.Quote(variables[variable]))
		case distance <= 2 && !strings.HasPrefix(suffix, "_"):
			return nil, fmt.Errorf("unknown variable %s; did you mean %s?", variable, prefix+strings.ToUpper(name))
		case !UnderMeltano():
			if outer := holderOf(strings.ToLower(suffix), schema); outer != "" {
				return nil, fmt.Errorf("unknown variable %s; it belongs inside %s, whose value is one JSON object", variable, prefix+strings.ToUpper(outer))
			}
		}
	}
	return settings, nil
}

// holderOf returns the object setting that a name seems to be a part of, or "".
func holderOf(name string, schema singer.Schema) string {
	for _, property := range schema.Properties() {
		if singer.Schema(property.Value).Allows("object") && strings.HasPrefix(name, property.Name+"_") {
			return property.Name
		}
	}
	for _, setting := range listSettings("", schema) {
		// Kubernetes gives each service a variable that ends in _PORT.
		if outer, _, _ := strings.Cut(setting.Name, "."); strings.HasSuffix(setting.Name, "."+name) && name != "port" {
			return outer
		}
	}
	return ""
}
