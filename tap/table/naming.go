package table

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tap-mongodb/singer/spelling"
)

// MaxNameBytes is the longest name that Postgres takes.
const MaxNameBytes = 63

// postgresColumns are in every table already.
var postgresColumns = []string{"xmin", "xmax", "cmin", "cmax", "ctid", "tableoid"}

var unsafeInName = regexp.MustCompile(`\W`)

// Naming gives inferred columns names that SQL targets take and Meltano can select.
type Naming struct {
	Layout Layout
	// Depth is how many levels of objects become columns, and Separator what joins their names.
	Depth     int
	Separator string
	// MaxBytes may be less than MaxNameBytes.
	MaxBytes int
	// Others are the kinds of the table's columns that were not inferred, by name.
	Others map[string]Kind
	// Reserved are further names that no field may take.
	Reserved []string
}

func (n Naming) isReserved(name string) bool {
	name = strings.ToLower(name) // many warehouses ignore case
	return !n.Layout.IsField(name) || slices.Contains(postgresColumns, name) || slices.Contains(n.Reserved, name) ||
		(n.Depth > 0 && (name == "namespace"+n.Separator+"database" || name == "namespace"+n.Separator+"collection"))
}

// name depends on other columns only where their names would be the same.
func (n Naming) name(c Column, isSibling bool, taken map[string]bool) string {
	base, ending := n.base(c), ""
	if other, exists := n.Others[base]; isSibling || (exists && other != c.Kind) {
		ending = SiblingName("", c.Kind)
	}
	name := base + ending
	for attempt := 0; len(name) > n.limit() || taken[strings.ToLower(name)] || cmp.Or(n.Others[name], c.Kind) != c.Kind; attempt++ {
		name = n.hashed(c, attempt, ending)
	}
	return name
}

func (n Naming) limit() int { return max(24, min(MaxNameBytes, cmp.Or(n.MaxBytes, MaxNameBytes))) }

func (n Naming) base(c Column) string {
	parts := make([]string, len(c.Path))
	for i, part := range c.Path {
		parts[i] = safeName(part)
	}
	base := strings.Join(parts, n.Separator)
	if n.isReserved(base) {
		return "field_" + strings.TrimPrefix(base, "_")
	}
	return base
}

func (n Naming) hashed(c Column, attempt int, ending string) string {
	return Shorten(n.base(c), fmt.Sprintf("%q%d", c.Path, attempt), n.limit()-len(ending)) + ending
}

// Hashed returns the name that a column's field gets where another has taken its plain one.
func (n Naming) Hashed(c Column) string { return n.hashed(c, 0, "") }

func safeName(name string) string {
	return cmp.Or(unsafeInName.ReplaceAllString(spelling.ASCII(name), "_"), "_")
}

// SiblingName returns that of the column for a field's values of another kind.
func SiblingName(name string, kind Kind) string { return name + "__" + kind.Name() }

// Shorten ends a name with a hash of what tells it from others, within a number of bytes.
func Shorten(name, identity string, limit int) string {
	tail := fmt.Sprintf("_%.3x", sha256.Sum256([]byte(identity)))
	return strings.ToValidUTF8(name[:min(len(name), limit-len(tail))], "") + tail
}
