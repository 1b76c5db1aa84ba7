package preflight

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"tap-mongodb/singer/spelling"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// fieldPaths are the dotted paths in some documents, without array indexes.
type fieldPaths map[string]bool

func (f fieldPaths) add(prefix string, container []byte, isArray bool) {
	for name, value := range raw.Fields(container) {
		path := prefix
		if !isArray {
			// A mask takes a stored name with dots as a path.
			for part := range strings.SplitSeq(string(name), ".") {
				f[path+part] = true
				path += part + "."
			}
		}
		if raw.Nests(value) {
			f.add(path, value.Value, value.Type == bson.TypeArray)
		}
	}
}

func (f fieldPaths) has(path string) bool { return f[path] || f[withoutIndexes(path)] }

func (f fieldPaths) sorted() []string { return slices.Sorted(maps.Keys(f)) }

func withoutIndexes(path string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(path, "."), func(part string) bool {
		_, err := strconv.Atoi(part)
		return err == nil
	}), ".")
}

// near returns the fields that a path may have been meant for: by case and
// separators, by a prefix too many, and if allowed, by a slip in a name.
func (f fieldPaths) near(path, collection string, allowTypos bool) (fields []string) {
	forms := []string{withoutIndexes(path)}
	for _, prefix := range []string{"document.", "fullDocument.", collection + ".", collection + ".document."} {
		if inner, found := strings.CutPrefix(forms[0], prefix); found {
			forms = append(forms, inner)
		}
	}
	for field := range f {
		if slices.ContainsFunc(forms, func(form string) bool {
			return spelling.SameLetters(form, field) || (allowTypos && slices.EqualFunc(strings.Split(form, "."), strings.Split(field, "."), spelling.Misspells))
		}) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}
