package schemas_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tap-mongodb/singer/configure"

	"tap-mongodb/singer"
	"tap-mongodb/singer/postgres"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
)

// meltanoDefinition gives no setting a value: the programs apply their own defaults,
// and the tap must be able to tell that log_based_key was not stated. The exception
// is the loader's schema, which Meltano names after the tap, as for target-postgres.
func meltanoDefinition(about configure.About, indent string, described bool) string {
	lines := []string{"capabilities: [" + strings.Join(about.Capabilities, ", ") + "]", "settings:"}
	for _, setting := range about.List() {
		if strings.Contains(setting.Name, "*") || setting.Schema.Sub("properties") != nil {
			continue
		}
		// Meltano crashes on a setting of the kind decimal that comes from the environment.
		kind := strings.Replace(setting.Schema.Types()[0], "number", "integer", 1)
		if setting.Schema.Keyword("format").Exists() {
			kind = "date_iso8601"
		}
		line := fmt.Sprintf("- {name: %s, kind: %s", setting.Name, kind)
		if setting.Schema.Keyword("secret").Bool() {
			line += ", sensitive: true"
		}
		if setting.Name == "default_target_schema" {
			line += ", value: $MELTANO_EXTRACT__LOAD_SCHEMA"
		}
		if described {
			line += ", description: " + string(singer.Quote(setting.Schema.Keyword("description").Str))
		}
		lines = append(lines, line+"}")
	}
	return indent + strings.Join(lines, "\n"+indent) + "\n"
}

func TestGeneratedFilesFollowTheSettingsSchema(t *testing.T) {
	extractor, loader := tap.About(""), postgres.About("")
	for _, part := range []struct{ path, marker, generated string }{
		{"../meltano.yml", "generated", meltanoDefinition(extractor, "    ", false)},
		{"../meltano-plugin.yml", "generated", meltanoDefinition(extractor, "", true)},
		{"../docs/settings.md", "generated", "\n" + extractor.SettingsTable() + "\n"},
		{"../meltano.yml", "loader", meltanoDefinition(loader, "    ", false)},
		{"../meltano-loader.yml", "loader", meltanoDefinition(loader, "", true)},
		{"../docs/loader.md", "loader", "\n" + loader.SettingsTable() + "\n"},
	} {
		text, err := os.ReadFile(part.path)
		Check(t, err)
		lines := strings.SplitAfter(string(text), "\n")
		find := func(word string) int {
			return slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, word+" "+part.marker) })
		}
		Golden(t, part.path, strings.Join(slices.Replace(lines, find("begin")+1, find("end"), part.generated), ""))
	}
}
