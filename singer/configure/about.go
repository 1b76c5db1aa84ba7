package configure

import (
	"fmt"
	"io"
	"strings"

	"tap-mongodb/singer"
)

// About is what --about tells of a tap or a target.
type About struct {
	Name         string        `json:"name"`
	Description  string        `json:"description"`
	Version      string        `json:"version"`
	Capabilities []string      `json:"capabilities"`
	Settings     singer.Schema `json:"settings"`
}

// Setting is one setting, under its dotted name.
type Setting struct {
	Name   string
	Schema singer.Schema
}

// List returns the settings, each followed by those inside it. A "*" in a name
// stands for a key that the user chooses.
func (a About) List() []Setting { return listSettings("", a.Settings) }

func listSettings(path string, schema singer.Schema) []Setting {
	var settings []Setting
	for _, property := range schema.Properties() {
		setting := Setting{join(path, property.Name), singer.Schema(property.Value)}
		if setting.Schema.Keyword("description").Exists() {
			settings = append(settings, setting)
		}
		settings = append(settings, listSettings(setting.Name, setting.Schema)...)
	}
	if others := schema.Sub("additionalProperties"); others != nil {
		settings = append(settings, listSettings(join(path, "*"), others)...)
	}
	return settings
}

// Write prints the description as "text", "json" or "markdown".
func (a About) Write(out io.Writer, format string) error {
	var text strings.Builder
	capabilities := strings.Join(a.Capabilities, ", ")
	switch format {
	case "json":
		return singer.WriteIndented(out, a)
	case "markdown":
		fmt.Fprintf(&text, "# %s %s\n\n%s\n\nCapabilities: %s\n\n%s", a.Name, a.Version, a.Description, capabilities, a.SettingsTable())
	default:
		fmt.Fprintf(&text, "%s %s\n%s\n\nCapabilities: %s\n\nSettings:\n", a.Name, a.Version, a.Description, capabilities)
		for _, setting := range a.List() {
			fmt.Fprintf(&text, "  %s (%s)\n      %s\n", setting.Name, setting.values(), setting.Schema.Keyword("description").Str)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// SettingsTable returns the settings as a Markdown table.
func (a About) SettingsTable() string {
	var table strings.Builder
	table.WriteString("| Setting | Values | Meaning |\n|---|---|---|\n")
	for _, setting := range a.List() {
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", setting.Name, setting.values(), setting.Schema.Keyword("description").Str)
	}
	return table.String()
}

func (s Setting) values() string {
	text := s.Schema.Types()[0]
	var choices []string
	for _, choice := range append(s.Schema.Keyword("enum").Array(), s.Schema.Keyword("items.enum").Array()...) {
		choices = append(choices, choice.Str)
	}
	if choices != nil && text == "array" {
		text += " of " + strings.Join(choices, ", ")
	} else if choices != nil {
		text = strings.Join(choices, ", ")
	}
	if fallback := s.Schema.Keyword("default"); fallback.Exists() {
		text += "; default `" + fallback.String() + "`"
	}
	if s.Schema.Keyword("secret").Bool() {
		text += "; secret"
	}
	return text
}
