package table

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
)

// maxInferredColumns keeps a row within a Postgres page.
const maxInferredColumns = 400

// columnName matches the names that SQL targets take and Meltano can select.
var columnName = regexp.MustCompile(`^\w{1,63}$`)

// postgresColumns are in every table already.
var postgresColumns = []string{"xmin", "xmax", "cmin", "cmax", "ctid", "tableoid"}

// Inference declares columns from a sample of documents.
type Inference struct {
	fields map[string]*sampledField
}

type sampledField struct {
	types   map[Kind]int
	count   int
	settled bool
}

// Add counts a document's top-level fields.
func (in *Inference) Add(document bson.Raw, w Writer) {
	if in.fields == nil {
		in.fields = map[string]*sampledField{}
	}
	for name, value := range raw.Fields(document) {
		field := in.fields[string(name)]
		if field == nil {
			field = &sampledField{types: map[Kind]int{}}
			in.fields[string(name)] = field
		}
		if kind := w.KindOf(value); kind != Null && !field.settled {
			field.types[kind]++
			field.count++
		}
	}
}

// Settle fixes the types seen so far. Later documents then only add fields, so
// new data does not change a column's type, which targets cannot do.
func (in *Inference) Settle() {
	for _, field := range in.fields {
		field.settled = field.count > 0
	}
}

// Columns returns the commonest fields that can be columns, _id first and then
// by name. A field that was only ever null has no type yet, and is left out.
func (in *Inference) Columns(layout Layout) singer.Object {
	names := slices.SortedFunc(maps.Keys(in.fields), func(a, b string) int {
		return cmp.Or(in.fields[b].count-in.fields[a].count, strings.Compare(a, b))
	})
	var columns singer.Object
	taken := map[string]bool{}
	for _, name := range names {
		folded := strings.ToLower(name) // many warehouses ignore case
		if len(columns) < maxInferredColumns && in.fields[name].count > 0 && columnName.MatchString(name) &&
			!taken[folded] && layout.IsField(folded) && !slices.Contains(postgresColumns, folded) {
			taken[folded] = true
			columns = append(columns, singer.Member{Name: name, Value: in.fields[name].commonest().Schema()})
		}
	}
	slices.SortFunc(columns, func(a, b singer.Member) int {
		return strings.Compare(strings.TrimPrefix(a.Name, "_id"), strings.TrimPrefix(b.Name, "_id"))
	})
	return columns
}

// commonest widens integers to numbers, and otherwise lets the majority decide:
// the odd value goes to the overflow, and the column keeps a useful type.
func (f *sampledField) commonest() Kind {
	counts := maps.Clone(f.types)
	if counts[Number] > 0 {
		counts[Number] += counts[Integer]
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b Kind) int { return counts[a] - counts[b] })
}
