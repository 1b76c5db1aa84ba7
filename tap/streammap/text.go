package streammap

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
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

	nonFiniteNames = strings.NewReplacer("nan", "NaN", "inf", "Infinity")
)

func (s jsonStyle) append(dst []byte, value starlark.Value) (_ []byte, err error) {
	if lazy, ok := value.(lazyObject); ok && s == compactJSON {
		return append(dst, lazy...), nil
	}
	if _, isView := value.(view); isView && s != compactJSON {
		return dst, errors.New("keys(), values() and items() have no JSON; put them in list()")
	}
	switch v := value.(type) {
	case starlark.NoneType:
		return append(dst, "null"...), nil
	case starlark.Bool:
		return strconv.AppendBool(dst, bool(v)), nil
	case starlark.Int:
		return append(dst, v.String()...), nil
	case starlark.Float:
		if (math.IsNaN(float64(v)) || math.IsInf(float64(v), 0)) && s == compactJSON {
			return append(dst, "null"...), nil
		}
		return append(dst, nonFiniteNames.Replace(pythonFloat(float64(v)))...), nil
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
			if dst, err = s.appendKey(dst, item[0]); err != nil {
				return dst, err
			}
			if dst, err = s.append(append(dst, s.colon...), item[1]); err != nil {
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

func (s jsonStyle) appendKey(dst []byte, key starlark.Value) ([]byte, error) {
	if text, isText := key.(starlark.String); isText {
		return s.appendString(dst, string(text)), nil
	}
	if _, isTuple := key.(starlark.Tuple); isTuple || s.sorted {
		return dst, fmt.Errorf("a key of type %s has no JSON here", key.Type())
	}
	text, err := pythonJSON.append(nil, key)
	return s.appendString(dst, string(text)), err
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
		return pythonQuote(string(v))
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
	case starlark.Tuple:
		for _, item := range v {
			parts = append(parts, pythonRepr(item))
		}
		if len(parts) == 1 {
			return "(" + parts[0] + ",)"
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	return value.String()
}

func pythonQuote(text string) string {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	quoted := []byte{byte(quote)}
	for _, letter := range text {
		switch short := strings.IndexRune("\\\n\r\t", letter); {
		case letter == quote:
			quoted = append(quoted, '\\', byte(quote))
		case short >= 0:
			quoted = append(quoted, '\\', `\nrt`[short])
		case unicode.IsPrint(letter):
			quoted = append(quoted, string(letter)...)
		case letter <= 0xff:
			quoted = fmt.Appendf(quoted, `\x%02x`, letter)
		case letter <= 0xffff:
			quoted = fmt.Appendf(quoted, `\u%04x`, letter)
		default:
			quoted = fmt.Appendf(quoted, `\U%08x`, letter)
		}
	}
	return string(append(quoted, byte(quote)))
}

func pythonFloat(number float64) string {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(number), "+"))
	}
	if size := math.Abs(number); size >= 1e16 || (size < 1e-4 && size != 0) {
		return strconv.FormatFloat(number, 'e', -1, 64)
	}
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
