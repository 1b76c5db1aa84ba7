package streammap

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

var errDecimal = errors.New("a Decimal128 is text here; convert it with float() or str() first")

// operate is left <operator> right, where Python's rules differ from Starlark's.
// Its last argument is true if the expression itself shows an operand to be text.
func operate(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	code, _ := starlark.AsInt32(arguments[0]) // the translator wrote it
	operator, left, right, showsText := syntax.Token(code), arguments[1], arguments[2], bool(arguments[3].Truth())
	switch operator {
	case syntax.EQL, syntax.NEQ:
		same, err := equal(left, right)
		return starlark.Bool(same == (operator == syntax.EQL)), err
	case syntax.IN, syntax.NOT_IN:
		found, err := contains(right, left)
		return starlark.Bool(found == (operator == syntax.IN)), err
	case syntax.LT, syntax.LE, syntax.GT, syntax.GE:
		if isNaN(left) || isNaN(right) {
			return starlark.False, nil
		}
		if err := checkOrder(thread, starlark.Tuple{left, right}); err != nil {
			return nil, err
		}
		holds, err := starlark.Compare(operator, boolAsInt(left), boolAsInt(right))
		return starlark.Bool(holds), err
	case syntax.AMP, syntax.PIPE, syntax.CIRCUMFLEX:
		result, err := starlark.Binary(operator, left, right)
		return result, errors.Join(err, checkKeys(result))
	}

	template, leftIsText := left.(starlark.String)
	switch {
	case operator == syntax.PERCENT && leftIsText:
		return interpolate(string(template), right)
	case showsText || left == starlark.None || right == starlark.None:
	case operator == syntax.STAR && (mayNotBeText(left) || mayNotBeText(right)):
		return nil, errors.New("* got text that may be a Decimal128, a date or an ObjectId; convert it with float() to multiply, or str() to repeat")
	case operator == syntax.PLUS && isDecimal(thread, left) && isDecimal(thread, right):
		return nil, errDecimal
	}
	return calculate(operator, boolAsInt(left), boolAsInt(right))
}

// specialText matches the JSON of a Decimal128, a double that is not finite, a date, an ObjectId or a UUID.
var specialText = regexp.MustCompile(`^(?:[-+]?(?:\d[-+.:\dET]*|NaN|Infinity)|[-\da-f]{24,36})$`)

func mayNotBeText(value starlark.Value) bool {
	text, isText := value.(starlark.String)
	return isText && specialText.MatchString(string(text))
}

// calculate rounds divisions as Python does.
func calculate(operator syntax.Token, left, right starlark.Value) (starlark.Value, error) {
	result, err := starlark.Binary(operator, left, right)
	if err != nil {
		return nil, err
	}
	x, leftIsInt := left.(starlark.Int)
	y, rightIsInt := right.(starlark.Int)
	switch bothInts := leftIsInt && rightIsInt; {
	case operator == syntax.SLASH && bothInts && x.Sign() != 0:
		quotient, _ := new(big.Rat).SetFrac(x.BigInt(), y.BigInt()).Float64()
		return starlark.Float(quotient), nil
	case operator == syntax.SLASHSLASH && !bothInts:
		quotient, _ := floorDivide(left, right)
		return starlark.Float(quotient), nil
	case operator == syntax.PERCENT && !bothInts:
		_, remainder := floorDivide(left, right)
		return starlark.Float(remainder), nil
	}
	return result, nil
}

// floorDivide takes the quotient from the exact remainder, so 1 // 0.1 is 9.
func floorDivide(left, right starlark.Value) (quotient, remainder float64) {
	x, _ := starlark.AsFloat(left)
	y, _ := starlark.AsFloat(right)
	remainder = math.Mod(x, y)
	quotient = (x - remainder) / y
	if remainder != 0 && (remainder < 0) != (y < 0) {
		quotient, remainder = quotient-1, remainder+y
	}
	return math.Copysign(math.Ceil(quotient-0.5), x/y), math.Copysign(remainder, y)
}

// boolAsInt gives a boolean the number that it is in Python.
func boolAsInt(value starlark.Value) starlark.Value {
	switch value {
	case starlark.True:
		return starlark.MakeInt(1)
	case starlark.False:
		return starlark.MakeInt(0)
	}
	return value
}

func isNaN(value starlark.Value) bool {
	number, isFloat := value.(starlark.Float)
	return isFloat && math.IsNaN(float64(number))
}

// identical is Python's is, which the translator admits for None, True and False.
func identical(_ *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	var value, constant starlark.Value
	if err := starlark.UnpackPositionalArgs(b.Name(), arguments, keywords, 2, &value, &constant); err != nil {
		return nil, err
	}
	return starlark.Bool(value.Type() == constant.Type() && value.Truth() == constant.Truth()), nil
}

// equal is Python's ==, under which True is 1 at any depth.
func equal(left, right starlark.Value) (bool, error) {
	left, right = boolAsInt(left), boolAsInt(right)
	_, leftIsView := left.(view)
	_, rightIsView := right.(view)
	switch {
	case leftIsView || rightIsView:
		return false, errors.New("keys(), values() and items() cannot be compared; put them in list() or sorted()")
	case isNaN(left) || isNaN(right):
		return false, nil
	case left.Type() != right.Type():
		return starlark.Equal(left, right)
	}
	switch x := left.(type) {
	case starlark.IterableMapping:
		items := x.Items()
		for _, item := range items {
			other, found, err := lookUp(right.(starlark.Mapping), item[0])
			if found {
				found, err = equal(item[1], other)
			}
			if !found || err != nil {
				return false, err
			}
		}
		return len(items) == starlark.Len(right), nil
	case *starlark.List, starlark.Tuple:
		if starlark.Len(left) != starlark.Len(right) {
			return false, nil
		}
		for i := range starlark.Len(left) {
			if same, err := equal(left.(starlark.Indexable).Index(i), right.(starlark.Indexable).Index(i)); !same || err != nil {
				return false, err
			}
		}
		return true, nil
	}
	return starlark.Equal(left, right)
}

func contains(container, wanted starlark.Value) (bool, error) {
	switch items := container.(type) {
	case starlark.Mapping:
		_, found, err := lookUp(items, wanted)
		return found, err
	case starlark.Iterable:
		at, err := position(items, wanted)
		return at >= 0, err
	}
	found, err := starlark.Binary(syntax.IN, wanted, container)
	return found == starlark.True, err
}

// position returns the index of the first item that equals wanted, or -1.
func position(items starlark.Iterable, wanted starlark.Value) (at int, err error) {
	for item := range starlark.Elements(items) {
		if same, err := equal(item, wanted); same || err != nil {
			return at, err
		}
		at++
	}
	return -1, nil
}

// lookUp finds the key 1 by True, and the key True by 1.
func lookUp(object starlark.Mapping, key starlark.Value) (starlark.Value, bool, error) {
	value, found, err := object.Get(key)
	dict, isDict := object.(*starlark.Dict)
	if _, isText := key.(starlark.String); found || err != nil || isText || !isDict {
		return value, found, err
	}
	for other, value := range dict.Entries() {
		if same, err := equal(key, other); same || err != nil {
			return value, same, err
		}
	}
	return nil, false, nil
}

// checkKeys refuses a dict with both True and 1, or False and 0, which are one key in Python.
func checkKeys(value starlark.Value) error {
	if dict, isDict := value.(*starlark.Dict); isDict {
		for _, key := range []starlark.Value{starlark.True, starlark.False} {
			_, hasBool, _ := dict.Get(key)
			if _, hasNumber, _ := dict.Get(boolAsInt(key)); hasBool && hasNumber {
				return errors.New("a dict has a boolean key and the number that equals it")
			}
		}
	}
	return nil
}

// checkOrder refuses the values that Starlark would order wrongly.
func checkOrder(thread *starlark.Thread, values starlark.Value) error {
	items, isIterable := values.(starlark.Iterable)
	switch {
	case isNaN(values):
		return errors.New("NaN has no order")
	case isDecimal(thread, values):
		return errDecimal
	case isIterable:
		all := slices.Collect(starlark.Elements(items))
		if slices.Contains(all, starlark.Value(starlark.None)) {
			return nil // the comparison fails on None, which gives null
		}
		for _, item := range all {
			if err := checkOrder(thread, item); err != nil {
				return err
			}
		}
	}
	return nil
}

// isDecimal reports whether a value is the text of one of the record's Decimal128s.
func isDecimal(thread *starlark.Thread, value starlark.Value) bool {
	text, isText := value.(starlark.String)
	if !isText || text == "" || strings.Trim(string(text), "0123456789+-.E") != "" {
		return false
	}
	holds := thread.Local("evaluator").(*evaluator).holdsDecimal
	return holds != nil && holds(string(text))
}
