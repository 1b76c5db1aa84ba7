package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

const escapeAdvice = `In meltano.yml, a $ before a capital letter is taken for a variable: escape just that one as \$, as in \$Total and $\$NOW`

// CheckExpansion refuses what Meltano leaves of an expression when it takes a
// field for a variable: "$Total" becomes "otal", "$TOTAL" nothing, and "$$NOW" a lone "$".
func CheckExpansion(query bson.D) error {
	return withAdvice(eachExpr(marshal(query), checkCondition))
}

// CheckStageExpansion is CheckExpansion for a stage of a pipeline.
func CheckStageExpansion(stage bson.D) error {
	if len(stage) == 1 && stage[0].Key == "$match" {
		return CheckExpansion(stage)
	}
	if len(stage) == 1 && stage[0].Key == "$redact" {
		return withAdvice(checkCondition(raw.Field(marshal(stage), "$redact")))
	}
	return withAdvice(checkExpression(bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: marshal(stage)}))
}

func withAdvice(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w. %s", err, escapeAdvice)
}

// eachExpr calls visit for the value of each $expr in a query, until one fails.
func eachExpr(query []byte, visit func(bson.RawValue) error) (err error) {
	for name, value := range raw.Fields(query) {
		if string(name) == "$expr" {
			err = visit(value)
		} else if raw.Nests(value) {
			err = eachExpr(value.Value, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkCondition checks an expression that is taken as true or false.
func checkCondition(condition bson.RawValue) error {
	if lostItsField(condition) {
		return fmt.Errorf("the condition %s names no field", showExpression(condition))
	}
	return checkExpression(condition)
}

func checkExpression(expression bson.RawValue) error {
	if typed, _ := expression.StringValueOK(); isRemnant(typed) {
		return fmt.Errorf("%s is neither a field nor a variable", quote(typed))
	}
	if !raw.Nests(expression) {
		return nil
	}
	for key, argument := range raw.Fields(expression.Value) {
		name, check, operands := string(key), checkExpression, []bson.RawValue{argument}
		switch {
		case name == "$literal", name == "regex":
			continue
		case isComparison(name) && lostItsField(argument):
			return fmt.Errorf("the comparison {%q: %s} names no field", name, showExpression(argument))
		case slices.Contains([]string{"$and", "$or", "$not"}, name):
			if check = checkCondition; argument.Type == bson.TypeArray {
				operands = elements(argument)
			}
		}
		for _, operand := range operands {
			if err := check(operand); err != nil {
				return err
			}
		}
	}
	return nil
}

// isRemnant reports whether text is what is left of $$NOW or $$ROOT.a, or has an escape that Meltano did not take.
func isRemnant(typed string) bool {
	return typed == "$" || strings.HasPrefix(typed, "$.") || strings.HasPrefix(typed, `\$`) || strings.HasPrefix(typed, `$\$`)
}

// lostItsField reports whether an expression reads no field, and has text or a null where one may have been.
func lostItsField(expression bson.RawValue) bool {
	readsField, hasText := false, false
	eachLeaf(expression, func(name string, leaf bson.RawValue) {
		typed, isText := leaf.StringValueOK()
		readsField = readsField || name == "$getField" || (strings.HasPrefix(typed, "$") && !isRemnant(typed) && typed != "$$NOW")
		hasText = hasText || isText || leaf.Type == bson.TypeNull
	})
	return hasText && !readsField
}

// eachLeaf visits the scalars of an expression. It does not enter $literal or $getField.
func eachLeaf(expression bson.RawValue, visit func(name string, leaf bson.RawValue)) {
	if !raw.Nests(expression) {
		visit("", expression)
		return
	}
	for key, value := range raw.Fields(expression.Value) {
		if name := string(key); name == "$getField" {
			visit(name, value)
		} else if name != "$literal" {
			eachLeaf(value, visit)
		}
	}
}

func showExpression(expression bson.RawValue) string {
	wrapped, _ := bson.MarshalExtJSON(bson.D{{Key: "v", Value: expression}}, false, false) // it came from Extended JSON
	return strings.TrimSuffix(strings.TrimPrefix(string(wrapped), `{"v":`), "}")
}

// ExpressionTexts returns the texts in a query's $expr that could be the end of a field's name.
// One or two letters are too likely to be so by chance.
func ExpressionTexts(query bson.D) (texts []string) {
	_ = eachExpr(marshal(query), func(expression bson.RawValue) error {
		eachLeaf(expression, func(name string, leaf bson.RawValue) {
			if typed, _ := leaf.StringValueOK(); name == "" && len(typed) > 2 && typed[0] != '$' {
				texts = append(texts, typed)
			}
		})
		return nil
	})
	return texts
}

var variableName = regexp.MustCompile(`^[A-Z][A-Z0-9_]*`)

// CheckCutFields refuses a text that is what Meltano leaves of one of these
// fields. It finds the loss in a comparison that still has another field.
func CheckCutFields(texts, paths []string) error {
	for _, path := range paths {
		if rest := variableName.ReplaceAllString(path, ""); rest != path && slices.Contains(texts, rest) {
			return fmt.Errorf(`has the text %q, which is what is left of $%s. %s. If the text is meant, put it in $literal`, rest, path, escapeAdvice)
		}
	}
	return nil
}
