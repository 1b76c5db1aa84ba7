package table

import (
	"math"
	"slices"

	"github.com/tidwall/gjson"
)

// Admits reports whether a JSON value is valid in the column.
func (t *Type) Admits(value gjson.Result) bool {
	switch {
	case t.Choices != nil:
		return slices.ContainsFunc(t.Choices, func(choice *Type) bool { return choice.Admits(value) })
	case value.Type == gjson.Null:
		return t.Takes(Null)
	case value.IsBool():
		return t.Takes(Boolean)
	case value.Type == gjson.String:
		return t.Takes(String|DateTime) && t.fitsFormat(value.Str)
	case value.Type == gjson.Number:
		return (t.Takes(Number) || (t.Takes(Integer) && value.Num == math.Trunc(value.Num))) && t.InBounds(value.Num)
	case value.IsArray():
		return t.Takes(Array) && (t.items == nil || !slices.ContainsFunc(value.Array(), func(item gjson.Result) bool { return !t.items.Admits(item) }))
	}
	for name, inner := range value.ForEach {
		if declared := t.properties[name.Str]; declared != nil && !declared.Admits(inner) {
			return false
		}
	}
	return t.Takes(Object)
}
