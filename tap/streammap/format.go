package streammap

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"go.starlark.net/starlark"
)

var (
	percentField = regexp.MustCompile(`(?s)%(?:\(([^()]*)\))?(.?)`)
	// formatOption matches a conversion or a specification in a field of str.format.
	formatOption = regexp.MustCompile(`\{[^{}]*(?:!|:[^{}])[^{}]*\}`)

	// errFormatNone makes a missing field give null, and not "None".
	errFormatNone = errors.New("format got NoneType")
)

// interpolate is template % operands.
func interpolate(template string, operands starlark.Value) (_ starlark.Value, err error) {
	remaining, several := operands.(starlark.Tuple)
	if !several {
		remaining = starlark.Tuple{operands}
	}
	named, isMapping := operands.(starlark.Mapping)
	text := percentField.ReplaceAllStringFunc(template, func(field string) string {
		parts := percentField.FindStringSubmatch(field)
		var value starlark.Value
		switch {
		case field == "%%":
			return "%"
		case parts[1] != "" && isMapping:
			if value, _, _ = named.Get(starlark.String(parts[1])); value == nil {
				value = starlark.None
			}
		case parts[1] == "" && len(remaining) > 0:
			value, remaining = remaining[0], remaining[1:]
		default:
			err = errors.New("% has too few values for its format")
			return ""
		}
		converted, failure := convertField(parts[2], value)
		err = errors.Join(err, failure)
		return converted
	})
	if len(remaining) > 0 && !isMapping {
		return nil, fmt.Errorf("%% got text, with no place in it for a value of type %s", remaining[0].Type())
	}
	return starlark.String(text), err
}

func convertField(verb string, value starlark.Value) (string, error) {
	number, isNumber := starlark.AsFloat(boolAsInt(value))
	integer, notInteger := starlark.NumberToInt(boolAsInt(value))
	switch {
	case value == starlark.None:
		return "", errFormatNone
	case verb == "s":
		return pythonText(value), nil
	case verb == "r":
		return pythonRepr(value), nil
	case (verb == "d" || verb == "i") && notInteger == nil:
		return integer.String(), nil
	case verb == "x" && value.Type() == "int":
		return integer.BigInt().Text(16), nil
	case verb == "f" && isNumber && !math.IsNaN(number) && !math.IsInf(number, 0):
		return strconv.FormatFloat(number, 'f', 6, 64), nil
	}
	return "", fmt.Errorf("%% takes %%s, %%r, and for numbers %%d, %%x and %%f; it cannot format this value of type %s", value.Type())
}

// format is str.format. It hands Starlark text, since Starlark would write 1e+06.
func format(c methodCall) (starlark.Value, error) {
	if formatOption.MatchString(c.text) {
		return nil, errors.New("format takes no conversion or specification in its fields")
	}
	c.arguments, c.keywords = slices.Clone(c.arguments), slices.Clone(c.keywords)
	for i, value := range c.arguments {
		if value == starlark.None {
			return nil, errFormatNone
		}
		c.arguments[i] = starlark.String(pythonText(value))
	}
	for i, named := range c.keywords {
		if named[1] == starlark.None {
			return nil, errFormatNone
		}
		c.keywords[i] = starlark.Tuple{named[0], starlark.String(pythonText(named[1]))}
	}
	return native(c)
}
