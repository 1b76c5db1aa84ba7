package spelling

import (
	"path"
	"strings"
)

var withoutSlashes = strings.NewReplacer("/", "\x00", `\`, "\x01", "[!", "[^")

// Glob reports whether name is the pattern, or matches it as a shell glob in
// which, as in Meltano, no character is a separator or an escape.
func Glob(pattern, name string) bool {
	if pattern == name || !strings.ContainsAny(pattern, "*?[") {
		return pattern == name
	}
	matched, _ := path.Match(withoutSlashes.Replace(pattern), withoutSlashes.Replace(name))
	return matched
}
