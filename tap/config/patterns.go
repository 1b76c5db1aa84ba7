package config

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"

	"tap-mongodb/tap/source"
)

// Admitted applies the filters, and reports what matches nothing.
func (s *Settings) Admitted(collections []source.Collection, log *slog.Logger) ([]source.Collection, error) {
	var names []string
	var admitted []source.Collection
	for _, collection := range collections {
		names = append(names, collection.Name)
		if s.Admits(collection.Name) {
			admitted = append(admitted, collection)
		}
	}
	for setting, patterns := range map[string][]collectionPattern{"filter_collections": s.wanted, "exclude_collections": s.unwanted} {
		for _, pattern := range patterns {
			if !slices.ContainsFunc(names, pattern.matches) {
				log.Warn(fmt.Sprintf("%s: %q matches no collection; the nearest is %q", setting, pattern.text, spelling.Nearest(pattern.text, names)))
			}
		}
	}
	if len(admitted) == 0 {
		return nil, InputError{errors.New("filter_collections and exclude_collections leave no collection; " +
			"each entry is a name or a regular expression, such as orders_.*")}
	}
	return admitted, nil
}

// Reads reports whether a database is among the configured ones.
func (s *Settings) Reads(database string) bool {
	switch {
	case s.Databases == nil:
		return database == s.Database
	case database == "admin" || database == "config" || database == "local":
		return slices.Contains(s.Databases, database)
	}
	return len(s.Databases) == 0 || slices.ContainsFunc(s.Databases, func(pattern string) bool { return spelling.Glob(pattern, database) })
}

// Admits reports whether filter_collections and exclude_collections let a collection through.
func (s *Settings) Admits(name string) bool {
	matches := func(pattern collectionPattern) bool { return pattern.matches(name) }
	return (len(s.wanted) == 0 || slices.ContainsFunc(s.wanted, matches)) && !slices.ContainsFunc(s.unwanted, matches)
}

// checkExclusions refuses an entry of exclude_collections that matches nothing,
// but seems to be meant for a collection that would then be loaded.
func (s *Settings) checkExclusions(collections []source.Collection) error {
	for _, pattern := range s.unwanted {
		if slices.ContainsFunc(collections, func(c source.Collection) bool { return pattern.matches(c.Name) }) {
			continue
		}
		for _, c := range collections {
			if (spelling.Misspells(pattern.text, c.Name) || spelling.Glob(pattern.text, c.Name) || pattern.text == c.String()) && s.Admits(c.Name) {
				return fmt.Errorf("exclude_collections: %q matches no collection, but nearly matches %q, which would be loaded; "+
					"write a name or a regular expression like orders_.*, or remove the entry", pattern.text, c.Name)
			}
		}
	}
	return nil
}

// collectionPattern is an entry of filter_collections or exclude_collections.
type collectionPattern struct {
	text       string
	expression *regexp.Regexp // nil if the text can only be a name
	refusal    error          // why it is no expression
}

func compilePatterns(texts []string) []collectionPattern {
	patterns := make([]collectionPattern, len(texts))
	for i, text := range texts {
		patterns[i].text = text
		if text != regexp.QuoteMeta(text) {
			patterns[i].expression, patterns[i].refusal = regexp.Compile("(?i)^(?:" + text + ")$")
		}
	}
	return patterns
}

func (p collectionPattern) matches(name string) bool {
	return strings.EqualFold(p.text, name) || (p.expression != nil && p.expression.MatchString(name))
}
