package plan

import (
	"regexp"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/table"

	"tap-mongodb/tap/source"
)

// StreamIDs gives each collection the Python tap's id. Where several would share
// one, it goes to the one that has its bookmark, else to the one named in lower
// case. The others get a suffix.
func (v Inventory) StreamIDs(collections []source.Collection) []string {
	s := v.Settings
	ids, rivals := make([]string, len(collections)), map[string][]int{}
	for i, collection := range collections {
		ids[i] = strings.ToLower(prefixed(s, collection.Name))
		if s.Databases != nil {
			ids[i] = collection.Database + "-" + ids[i]
		}
		if suffixed := ids[i] + suffix(collection.Name); v.Histories[suffixed].Name != "" {
			ids[i] = suffixed
		}
		rivals[ids[i]] = append(rivals[ids[i]], i)
	}
	for id, all := range rivals {
		if len(all) == 1 {
			continue
		}
		keeper := slices.IndexFunc(all, func(i int) bool { return v.Histories[id].Collection.Name == collections[i].Name })
		if keeper < 0 {
			keeper = slices.IndexFunc(all, func(i int) bool { return collections[i].Name == strings.ToLower(collections[i].Name) })
		}
		for rank, i := range all {
			if rank != keeper {
				ids[i] += suffix(collections[i].Name)
			}
		}
	}
	return ids
}

func prefixed(s *config.Settings, name string) string {
	if s.Prefix == "" {
		return name
	}
	return strings.ToLower(s.Prefix) + "_" + name
}

// fullName is what a stream's name is made from.
func fullName(s *config.Settings, collection source.Collection) string {
	if s.Databases == nil {
		return prefixed(s, collection.Name)
	}
	return collection.Database + "_" + prefixed(s, collection.Name)
}

func suffix(text string) string { return withSuffix("", text) }

var unsafeInName = regexp.MustCompile(`[^a-z0-9_]`)

// plainName returns a name that SQL targets take as it is. They cut a name at
// its hyphens, take dots for separators, fold case and drop other scripts.
func plainName(full string) string {
	name := unsafeInName.ReplaceAllString(strings.ToLower(spelling.ASCII(full)), "_")
	if name == "" || len(name) > table.MaxNameBytes {
		return withSuffix(name, full)
	}
	return name
}

func withSuffix(name, of string) string { return table.Shorten(name, of, table.MaxNameBytes) }

// TableName returns the table that SQL targets load a stream into: the text after its last hyphen.
func TableName(stream string) string { return stream[strings.LastIndex(stream, "-")+1:] }

// tableOf is TableName in the many targets that ignore case.
func tableOf(name string) string { return strings.ToLower(TableName(name)) }

// conformed is tableOf in the targets that change names most, those built on the SDK's SQL sink.
func conformed(name string) string {
	table := []byte(unsafeInName.ReplaceAllString(tableOf(name), "_"))
	if len(table) > 0 && table[0] >= '0' && table[0] <= '9' {
		table[0] += 'a' - '0'
	}
	return string(table)
}

// claim is one collection's need for a name.
type claim struct {
	// full is the name as the database has it, and qualified tells it from any other.
	full, qualified string
	// fixed is the name that the settings choose or a bookmark holds, if any.
	fixed string
}

func (c claim) suffixed() string { return withSuffix(plainName(c.full), c.qualified) }

// assignNames gives each claim its fixed name, else its plain one. A plain name
// gets a suffix if a fixed name has its table, or if it is shared and another
// collection has a better right: that of being so named itself.
func assignNames(claims []claim) []string {
	names, fixed, shared, exact := make([]string, len(claims)), map[string]bool{}, map[string]int{}, map[string]int{}
	for i, c := range claims {
		if names[i] = c.fixed; c.fixed != "" {
			fixed[conformed(c.fixed)] = true
			continue
		}
		names[i] = plainName(c.full)
		shared[conformed(names[i])]++
		if names[i] == c.full {
			exact[conformed(names[i])]++
		}
	}
	for i, c := range claims {
		table := conformed(names[i])
		hasRight := shared[table] == 1 || (names[i] == c.full && exact[table] == 1)
		if c.fixed == "" && (fixed[table] || !hasRight) {
			names[i] = c.suffixed()
		}
	}
	return names
}
