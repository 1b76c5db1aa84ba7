package config

import (
	"encoding/json"
	"os"
	"strings"

	"tap-mongodb/singer/spelling"
)

// Selection holds the property patterns of Meltano's select extra for one
// stream. Meltano itself applies them only to declared properties.
type Selection struct{ Included, Excluded []string }

// MeltanoSelection reads the select extra, which Meltano exports to its plugins.
func MeltanoSelection(streamID string) (selection Selection) {
	var patterns []string
	// Meltano does not apply select to a catalog that the user provides.
	if os.Getenv("MELTANO_EXTRACT__CATALOG") != "" || json.Unmarshal([]byte(os.Getenv("MELTANO_EXTRACT__SELECT")), &patterns) != nil {
		return selection
	}
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(strings.ReplaceAll(pattern, `\.`, "\x00"), "!")
		stream, property, _ := strings.Cut(pattern, ".")
		property = strings.ReplaceAll(property, "\x00", ".")
		switch {
		case !spelling.Glob(strings.ReplaceAll(stream, "\x00", "."), streamID):
		case !negated && property == "":
			selection.Included = append(selection.Included, "*")
		case !negated:
			selection.Included = append(selection.Included, property)
		case property != "" && property != "*":
			selection.Excluded = append(selection.Excluded, property)
		}
	}
	return selection
}
