package spelling

import (
	"path"
	"strings"
)

var withoutSlashes = strings.NewReplacer("/", "\x00", `\`, "\x01", "[!", "[^")

// IsGlob reports whether a pattern may match more than one name.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Glob reports whether name is the pattern, or matches it as a shell glob in
// which, as in Meltano, no character is a separator or an escape.
func Glob(pattern, name string) bool {
	if pattern == name || !IsGlob(pattern) {
		return pattern == name
	}
	matched, _ := path.Match(withoutSlashes.Replace(pattern), withoutSlashes.Replace(name))
	return matched
}
