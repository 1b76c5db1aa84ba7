package tap

import (
	"regexp"
	"slices"
	"strings"
)

// admits reports whether filter_collections and exclude_collections let a collection through.
func (s *Settings) admits(name string) bool {
	matches := func(pattern collectionPattern) bool { return pattern.matches(name) }
	return (len(s.wanted) == 0 || slices.ContainsFunc(s.wanted, matches)) && !slices.ContainsFunc(s.unwanted, matches)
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
