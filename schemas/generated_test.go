package schemas_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
)

// meltanoDefinition gives no setting a value: the tap applies its own defaults,
// and must be able to tell that log_based_key was not stated.
func meltanoDefinition(indent string, described bool) string {
	about := tap.About("")
	lines := []string{"capabilities: [" + strings.Join(about.Capabilities, ", ") + "]", "settings:"}
	for _, setting := range about.List() {
		if strings.Contains(setting.Name, "*") || setting.Schema.Sub("properties") != nil {
			continue
		}
		kind := strings.Replace(setting.Schema.Types()[0], "number", "decimal", 1)
		if setting.Schema.Keyword("format").Exists() {
			kind = "date_iso8601"
		}
		line := fmt.Sprintf("- {name: %s, kind: %s", setting.Name, kind)
		if setting.Schema.Keyword("secret").Bool() {
			line += ", sensitive: true"
		}
		if described {
			line += ", description: " + string(singer.Quote(setting.Schema.Keyword("description").Str))
		}
		lines = append(lines, line+"}")
	}
	return indent + strings.Join(lines, "\n"+indent) + "\n"
}

func TestGeneratedFilesFollowTheSettingsSchema(t *testing.T) {
	for path, generated := range map[string]string{
		"../meltano.yml":        meltanoDefinition("    ", false),
		"../meltano-plugin.yml": meltanoDefinition("", true),
		"../docs/settings.md":   "\n" + tap.About("").SettingsTable() + "\n",
	} {
		text, err := os.ReadFile(path)
		Check(t, err)
		lines := strings.SplitAfter(string(text), "\n")
		marker := func(word string) int {
			return slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, word+" generated") })
		}
		Golden(t, path, strings.Join(slices.Replace(lines, marker("begin")+1, marker("end"), generated), ""))
	}
}
