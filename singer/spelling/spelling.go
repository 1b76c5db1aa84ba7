// Package spelling reads names, patterns and dates as people type them.
package spelling

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gosimple/unidecode"

	"github.com/agnivade/levenshtein"
)

var wordSeparators = strings.NewReplacer("-", "_", " ", "_")

// SameWord reports whether typed is the word, whatever its case and separators.
func SameWord(typed, word string) bool {
	return strings.EqualFold(wordSeparators.Replace(strings.TrimSpace(typed)), word)
}

// ParseTime reads an ISO 8601 date, with or without a time and a zone. UTC is
// the default. Forms such as 01/02/2024 are ambiguous, and refused.
func ParseTime(text string) (time.Time, error) {
	tidied := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	tidied = strings.TrimSuffix(strings.ReplaceAll(tidied, " ", ""), "UTC")
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
			parsed, err := time.Parse("2006-1-2"+clock+zone, tidied)
			if year := parsed.UTC().Year(); err == nil && year >= 1 && year <= 9999 && (clock != "" || zone == "") {
				return parsed.UTC(), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date like 2024-01-31 or 2024-01-31T12:00:00Z", text)
}

// Nearest returns the candidate that is the fewest edits from name.
func Nearest(name string, candidates []string) string {
	found, _ := NearestWithDistance(name, candidates)
	return found
}

// NearestWithDistance is Nearest, with the number of edits.
func NearestWithDistance(name string, candidates []string) (found string, distance int) {
	name = strings.ToLower(name[:min(len(name), 200)])
	for i, candidate := range candidates {
		if d := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); i == 0 || d < distance {
			found, distance = candidate, d
		}
	}
	return found, distance
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "", ".", "")

// SameLetters reports whether two names differ only in case and separators.
func SameLetters(a, b string) bool {
	return strings.EqualFold(withoutSeparators.Replace(a), withoutSeparators.Replace(b))
}

// Misspells reports whether typed is the name but for case, separators, or one
// wrong, extra, missing or swapped letter. Names that differ in a digit, and
// very short ones, are more likely to be different names.
func Misspells(typed, name string) bool {
	a, b := []rune(strings.ToLower(withoutSeparators.Replace(typed))), []rune(strings.ToLower(withoutSeparators.Replace(name)))
	longest := max(len(a), len(b))
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return len(a)+len(b) == 0 || (!strings.ContainsAny(string(a)+string(b), "0123456789") && (swapped || (longest >= 4 && max(len(a), len(b)) == 1)))
}

// ASCII writes a name's other scripts and accents in Latin letters.
func ASCII(name string) string {
	if utf8.RuneCountInString(name) == len(name) {
		return name // the library takes a moment to load its table
	}
	return strings.TrimSpace(unidecode.Unidecode(name))
}
