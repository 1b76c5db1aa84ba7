package tap_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
)

// The table in the manual has a row for each package, and may be read from the
// top down: it gives the imports that go list gives, and each is in a later row.
func TestImportsRunOneWayAsTheManualShows(t *testing.T) {
	manual, err := os.ReadFile("../docs/architecture.md")
	Check(t, err)
	var order []string
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z/]+)` \\|.*\\|([a-z/, ]*)\\|$").FindAllStringSubmatch(string(manual), -1) {
		order, documented[row[1]] = append(order, row[1]), strings.TrimSpace(row[2])
	}

	listed, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../tap/...", "../singer/...", "../schemas").Output()
	Check(t, err)
	actual := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		var own []string
		for _, path := range strings.Fields(line) {
			if name, isOurs := strings.CutPrefix(path, "tap-mongodb/"); isOurs {
				own = append(own, name)
			}
		}
		if strings.Contains(own[0], "test") {
			continue
		}
		for _, imported := range own[1:] {
			if slices.Index(order, imported) <= slices.Index(order, own[0]) {
				t.Errorf("%s imports %s, which is not below it", own[0], imported)
			}
		}
		actual[own[0]] = strings.ReplaceAll(strings.Join(own[1:], ", "), "tap/", "")
	}
	Equal(t, actual, documented)
	Equal(t, "raw", actual["tap/source"])
}
