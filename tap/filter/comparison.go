package filter

import (
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Comparison is a place where a query compares a field with a literal.
type Comparison struct {
	Path    string
	Literal bson.RawValue
	// decisive is true of a bound outside $or and $nor, where no other branch
	// can make up for a literal of the wrong type.
	decisive bool
}

var (
	bounds     = []string{"$gt", "$gte", "$lt", "$lte"}
	equalities = []string{"$eq", "$ne"}
	lists      = []string{"$in", "$nin", "$all"}
)

// Comparisons returns those of a query whose literal could be taken for a value
// of another type. It leaves out the fields whose $type the query tests.
func Comparisons(query bson.D) []Comparison {
	var w comparisonWalker
	w.query(marshal(query), "", false)
	return slices.DeleteFunc(w.found, func(c Comparison) bool {
		return kindOf(c.Literal) == "" || slices.Contains(w.typeTested, c.Path)
	})
}

func marshal(query bson.D) bson.Raw {
	document, _ := bson.Marshal(query) // it came from BSON
	return document
}

type comparisonWalker struct {
	found      []Comparison
	typeTested []string
}

// query walks the conditions on a document, or on the field at path.
func (w *comparisonWalker) query(conditions []byte, path string, inBranch bool) {
	for key, value := range raw.Fields(conditions) {
		switch name := string(key); {
		case name == "$and", name == "$or", name == "$nor":
			for _, branch := range elements(value) {
				w.condition(branch, path, inBranch || name != "$and", true)
			}
		case name == "$not", name == "$elemMatch":
			w.condition(value, path, inBranch, true)
		case name == "$expr":
			w.expression(value, inBranch)
		case name == "$type":
			w.typeTested = append(w.typeTested, path)
		case slices.Contains(bounds, name):
			w.add(path, value, !inBranch)
		case slices.Contains(equalities, name):
			w.add(path, value, false)
		case slices.Contains(lists, name):
			for _, item := range elements(value) {
				w.condition(item, path, inBranch, false)
			}
		case !strings.HasPrefix(name, "$"):
			w.condition(value, join(path, name), inBranch, false)
		}
	}
}

// condition walks operators, or else takes the value as one that the field must equal.
func (w *comparisonWalker) condition(value bson.RawValue, path string, inBranch, onlyOperators bool) {
	if value.Type == bson.TypeEmbeddedDocument {
		w.query(value.Value, path, inBranch)
	} else if !onlyOperators {
		w.add(path, value, false)
	}
}

// add takes a whole array or subdocument apart.
func (w *comparisonWalker) add(path string, literal bson.RawValue, decisive bool) {
	switch literal.Type {
	case bson.TypeArray:
		for _, element := range elements(literal) {
			w.add(path, element, false)
		}
	case bson.TypeEmbeddedDocument:
		for name, value := range raw.Fields(literal.Value) {
			w.add(join(path, string(name)), value, false)
		}
	default:
		w.found = append(w.found, Comparison{path, literal, decisive})
	}
}

func (w *comparisonWalker) expression(value bson.RawValue, inBranch bool) {
	if !raw.Nests(value) {
		return
	}
	for key, argument := range raw.Fields(value.Value) {
		name, operands := string(key), elements(argument)
		if path, isField := fieldPath(argument); isField && name == "$type" {
			w.typeTested = append(w.typeTested, path)
		}
		if isComparison(name) && len(operands) == 2 {
			for side, operand := range operands {
				path, isField := fieldPath(operand)
				if literal, ok := constant(operands[1-side]); isField && ok {
					w.add(path, literal, !inBranch && slices.Contains(bounds, name))
				}
			}
		}
		w.expression(argument, inBranch || name == "$or" || name == "$cond" || name == "$switch")
	}
}

func isComparison(operator string) bool {
	return slices.Contains(bounds, operator) || slices.Contains(equalities, operator) || operator == "$cmp" || operator == "$in"
}

// fieldPath reads an expression that is just a field.
func fieldPath(expression bson.RawValue) (string, bool) {
	text, _ := expression.StringValueOK()
	for _, prefix := range []string{"$$ROOT.", "$$CURRENT.", "$"} {
		if path, found := strings.CutPrefix(text, prefix); found {
			return path, path != "" && path[0] != '$'
		}
	}
	return "", false
}

// constant returns the value of an expression that is a literal, or a list of them.
func constant(expression bson.RawValue) (bson.RawValue, bool) {
	if expression.Type == bson.TypeEmbeddedDocument {
		literal := raw.Field(expression.Value, "$literal")
		return literal, !literal.IsZero()
	}
	text, _ := expression.StringValueOK()
	return expression, !strings.HasPrefix(text, "$") && !slices.ContainsFunc(elements(expression), func(item bson.RawValue) bool {
		_, isConstant := constant(item)
		return !isConstant || raw.Nests(item)
	})
}

func elements(value bson.RawValue) (items []bson.RawValue) {
	if value.Type == bson.TypeArray {
		for _, item := range raw.Fields(value.Value) {
			items = append(items, item)
		}
	}
	return items
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
