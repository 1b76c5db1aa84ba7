package tap

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"tap-mongodb/tap/source"
)

// maxTableBytes is the longest name that Postgres takes.
const maxTableBytes = 63

// streamIDs gives each collection the Python tap's id. Where two would share
// one, a collection named in lower case keeps it, and the others get a suffix.
func (s *Settings) streamIDs(collections []source.Collection) []string {
	ids, count := make([]string, len(collections)), map[string]int{}
	for i, collection := range collections {
		ids[i] = collection.Name
		if s.Prefix != "" {
			ids[i] = s.Prefix + "_" + ids[i]
		}
		ids[i] = strings.ToLower(ids[i])
		if s.Databases != nil {
			ids[i] = collection.Database + "-" + ids[i]
		}
		count[ids[i]]++
	}
	kept := map[string]bool{}
	for i, collection := range collections {
		if count[ids[i]] > 1 && (kept[ids[i]] || collection.Name != strings.ToLower(collection.Name)) {
			ids[i] += suffix(collection.Name)
		}
		kept[ids[i]] = true
	}
	return ids
}

func suffix(text string) string { return fmt.Sprintf("_%.3x", sha256.Sum256([]byte(text))) }

// tableOf returns the table that SQL targets load a stream into: the text after
// its last hyphen. Many of them ignore case.
func tableOf(name string) string { return strings.ToLower(name[strings.LastIndex(name, "-")+1:]) }

// distinctNames returns the names to emit, so that no two share a table. A
// chosen name, where not empty, is taken as it is.
func distinctNames(ids, chosen []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		if names[i] = chosen[i]; names[i] == "" {
			names[i] = shorten(id)
		}
	}
	underscores := func(i int) string { return strings.ReplaceAll(ids[i], "-", "_") }
	for _, rename := range []func(int) string{
		underscores,
		func(i int) string {
			if names[i] == strings.ToLower(ids[i]) {
				return names[i]
			}
			return underscores(i) + suffix(ids[i])
		},
	} {
		users := map[string]int{"": 1}
		for _, name := range names {
			users[tableOf(name)]++
		}
		for i, name := range names {
			if chosen[i] == "" && users[tableOf(name)] > 1 {
				names[i] = shorten(rename(i))
			}
		}
	}
	return names
}

func shorten(name string) string {
	start := strings.LastIndex(name, "-") + 1
	if len(name)-start <= maxTableBytes {
		return name
	}
	tail := suffix(name)
	return strings.ToValidUTF8(name[:start+maxTableBytes-len(tail)], "") + tail
}
