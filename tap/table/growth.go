package table

import (
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
)

// Growth adds inferred columns to those that a table has.
type Growth struct {
	Naming  Naming
	Columns Columns

	byPath   map[string]Columns
	children map[string]int // of each object, that have columns
	taken    map[string]bool
}

// NewGrowth starts from the declared columns and those inferred so far.
func NewGrowth(naming Naming, columns Columns) *Growth {
	g := &Growth{Naming: naming, byPath: map[string]Columns{}, children: map[string]int{}, taken: map[string]bool{}}
	for _, c := range columns {
		g.Adopt(c)
	}
	return g
}

func pathKey(path []string) string { return fmt.Sprintf("%q", path) }

// Adopt adds a column as it is, unless its name is taken.
func (g *Growth) Adopt(c Column) {
	if c.Declared == nil && (g.taken[strings.ToLower(c.Name)] || g.Naming.isReserved(c.Name)) {
		return
	}
	for end := 1; end <= len(c.Path); end++ {
		if !g.has(c.Path[:end]) {
			g.children[pathKey(c.Path[:end-1])]++
		}
	}
	g.Columns, g.byPath[pathKey(c.Path)], g.taken[strings.ToLower(c.Name)] = append(g.Columns, c), append(g.byPath[pathKey(c.Path)], c), true
}

// has reports whether a field, or one inside it, has a column.
func (g *Growth) has(path []string) bool {
	return g.byPath[pathKey(path)] != nil || g.children[pathKey(path)] > 0
}

// HasRoomIn reports whether another field of an object can get a column. The document is the empty path.
func (g *Growth) HasRoomIn(object []string) bool {
	return len(g.byPath) < MaxFields && len(g.Columns) < MaxColumns && (len(object) == 0 || g.children[pathKey(object)] < MaxKeys)
}

// Add gives a column to each sighting that none holds, within the limits. If
// they overflowed, no declared column held them, whatever its type suggests.
func (g *Growth) Add(sightings []Sighting, overflowed bool) {
	for _, s := range g.foldMaps(sightings) {
		siblings := g.byPath[pathKey(s.Path)]
		holds := func(c Column) bool {
			return c.Kind&s.Fits != 0 || (!overflowed && c.Declared != nil && mayHold(c.Declared, s))
		}
		isExpanded := g.children[pathKey(s.Path)] > 0 && len(s.Path) <= g.Naming.Depth
		switch {
		case slices.ContainsFunc(siblings, holds), isExpanded && s.Type == bson.TypeEmbeddedDocument:
		case !overflowed && g.insideDeclared(s.Path):
		case len(g.Columns) >= MaxColumns, siblings == nil && !g.HasRoomIn(g.nearestParent(s.Path)):
		default:
			c := Column{Path: s.Path, Kind: s.kind()}
			c.Name = g.Naming.name(c, siblings != nil || isExpanded, g.taken)
			g.Adopt(c)
		}
	}
}

// AddMissing adds the columns whose fields have none.
func (g *Growth) AddMissing(columns Columns) {
	for _, c := range columns {
		if !g.has(c.Path) {
			g.Add([]Sighting{{Path: c.Path, Fits: c.Kind}}, false)
		}
	}
}

// nearestParent returns the innermost object around a field that has columns, unless the field has some itself.
func (g *Growth) nearestParent(path []string) []string {
	if g.has(path) {
		return nil
	}
	for path = path[:len(path)-1]; len(path) > 0 && g.children[pathKey(path)] == 0; {
		path = path[:len(path)-1]
	}
	return path
}

func mayHold(declared singer.Schema, s Sighting) bool {
	t := Parse(declared)
	isText := s.Fits&(DateTime|Decimal) != 0 || (s.Fits == Object && s.Type != bson.TypeEmbeddedDocument)
	return t.Takes(s.Fits) || (isText && t.TakesAnyText())
}

func (g *Growth) insideDeclared(path []string) bool {
	for end := 1; end < len(path); end++ {
		if slices.ContainsFunc(g.byPath[pathKey(path[:end])], func(c Column) bool { return c.Declared != nil && Parse(c.Declared).Takes(Object) }) {
			return true
		}
	}
	return false
}

// foldMaps puts one sighting of an object in the place of those of its fields,
// if it is new, and they are too many or it was once taken for a map. Overflow
// shows a map one key at a time.
func (g *Growth) foldMaps(sightings []Sighting) []Sighting {
	keys, isMap := map[string]map[string]bool{}, map[string]bool{}
	for _, s := range sightings {
		if s.Type == bson.TypeEmbeddedDocument {
			isMap[pathKey(s.Path)] = true
		}
		for end := 1; end < len(s.Path); end++ {
			if parent := pathKey(s.Path[:end]); g.children[parent] == 0 {
				if keys[parent] == nil {
					keys[parent] = map[string]bool{}
				}
				keys[parent][s.Path[end]] = true
			}
		}
	}
	folded := slices.Clone(sightings)
	for i, s := range folded {
		for end := len(s.Path) - 1; end > 0; end-- {
			if parent := pathKey(s.Path[:end]); len(keys[parent]) > MaxKeys || (keys[parent] != nil && isMap[parent]) {
				folded[i] = Sighting{s.Path[:end], bson.TypeEmbeddedDocument, Object}
			}
		}
	}
	return folded
}
