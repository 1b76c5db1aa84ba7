package streammap

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"
)

// jsonStyle is how a value is written as JSON.
type jsonStyle struct {
	comma, colon      string
	asciiOnly, sorted bool
}

var (
	compactJSON = jsonStyle{comma: ",", colon: ":"}
	// pythonJSON is json.dumps's, byte for byte, since users hash its result.
	pythonJSON = jsonStyle{comma: ", ", colon: ": ", asciiOnly: true}
)

func (s jsonStyle) append(dst []byte, value starlark.Value) (_ []byte, err error) {
	if lazy, ok := value.(lazyObject); ok && s == compactJSON {
		return append(dst, lazy...), nil
	}
	switch v := value.(type) {
	case starlark.NoneType:
		return append(dst, "null"...), nil
	case starlark.Bool:
		return strconv.AppendBool(dst, bool(v)), nil
	case starlark.Int:
		return append(dst, v.String()...), nil
	case starlark.Float:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return append(dst, "null"...), nil
		}
		return append(dst, pythonFloat(float64(v))...), nil
	case starlark.String:
		return s.appendString(dst, string(v)), nil
	case starlark.IterableMapping:
		dst = append(dst, '{')
		items := v.Items()
		if s.sorted {
			slices.SortFunc(items, func(a, b starlark.Tuple) int { return strings.Compare(pythonText(a[0]), pythonText(b[0])) })
		}
		for i, item := range items {
			if i > 0 {
				dst = append(dst, s.comma...)
			}
			if dst, err = s.append(append(s.appendString(dst, pythonText(item[0])), s.colon...), item[1]); err != nil {
				return dst, err
			}
		}
		return append(dst, '}'), nil
	case starlark.Iterable:
		dst = append(dst, '[')
		separator := ""
		for item := range starlark.Elements(v) {
			if dst, err = s.append(append(dst, separator...), item); err != nil {
				return dst, err
			}
			separator = s.comma
		}
		return append(dst, ']'), nil
	}
	return dst, fmt.Errorf("a value of type %s has no JSON", value.Type())
}

func (s jsonStyle) appendString(dst []byte, text string) []byte {
	if !s.asciiOnly {
		return gjson.AppendJSONString(dst, text)
	}
	dst = append(dst, '"')
	for _, unit := range utf16.Encode([]rune(text)) {
		switch short := strings.IndexRune("\"\\\n\r\t\b\f", rune(unit)); {
		case short >= 0:
			dst = append(dst, '\\', `"\nrtbf`[short])
		case unit < ' ' || unit > '~':
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		default:
			dst = append(dst, byte(unit))
		}
	}
	return append(dst, '"')
}

// pythonText is Python's str.
func pythonText(value starlark.Value) string {
	if text, ok := starlark.AsString(value); ok {
		return text
	}
	return pythonRepr(value)
}

func pythonRepr(value starlark.Value) string {
	var parts []string
	switch v := value.(type) {
	case starlark.String:
		quoted := strconv.Quote(string(v))
		if strings.Contains(quoted, "'") && !strings.Contains(string(v), `"`) {
			return quoted
		}
		return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, "'", `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
	case starlark.Float:
		return pythonFloat(float64(v))
	case starlark.IterableMapping:
		for _, item := range v.Items() {
			parts = append(parts, pythonRepr(item[0])+": "+pythonRepr(item[1]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case *starlark.List:
		for item := range v.Elements() {
			parts = append(parts, pythonRepr(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return value.String()
}

func pythonFloat(number float64) string {
	if size := math.Abs(number); size >= 1e16 || (size < 1e-4 && size != 0) {
		return strconv.FormatFloat(number, 'e', -1, 64)
	}
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
