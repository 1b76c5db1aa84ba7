package table

import (
	"cmp"
	"regexp"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// What the release with state format 1 inferred columns for.
const format1Columns = 400

var format1Name = regexp.MustCompile(`^\w{1,63}$`)

// Format1Columns returns the columns that a table most likely has if its
// bookmark, being of format 1, does not say. That release gave a top-level field
// its commonest type among the oldest documents, else among the newest.
//
// A field that holds any integer may have had only those then, and so a bigint
// column, into which target-postgres would round a fraction.
func Format1Columns(oldest, newest *Survey) (columns Columns) {
	var fields []*surveyed
	for _, field := range slices.Concat(oldest.root.children, newest.root.children) {
		decided := slices.ContainsFunc(fields, func(other *surveyed) bool { return other.name == field.name })
		if field.values > 0 && !decided && format1Name.MatchString(field.name) {
			fields = append(fields, field)
		}
	}
	slices.SortFunc(fields, func(a, b *surveyed) int { return cmp.Or(b.values-a.values, cmp.Compare(a.name, b.name)) })
	for _, field := range fields[:min(len(fields), format1Columns)] {
		kind := field.format1Kind()
		if kind == Number && (oldest.root.byName[field.name].holdsIntegers() || newest.root.byName[field.name].holdsIntegers()) {
			kind = Integer
		}
		columns = append(columns, Column{Name: field.name, Path: []string{field.name}, Kind: kind})
	}
	return columns
}

func (f *surveyed) format1Kind() (commonest Kind) {
	counts := map[Kind]int{}
	for _, seen := range f.sorts {
		kind := seen.fits
		if kind&Decimal != 0 {
			kind = Decimal
		} else if kind&(Integer|Number) != 0 {
			kind = Number
		}
		if counts[kind] += seen.count; counts[kind] > counts[commonest] {
			commonest = kind
		}
	}
	return commonest
}

func (f *surveyed) holdsIntegers() bool {
	return f != nil && slices.ContainsFunc(f.sorts, func(seen sortCount) bool { return seen.fits&Integer != 0 && seen.bsonType != bson.TypeDouble })
}
