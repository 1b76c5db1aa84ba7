package streammap

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// methodCall is a call of one of a string's methods.
type methodCall struct {
	thread     *starlark.Thread
	text, name string
	arguments  starlark.Tuple
	keywords   []starlark.Tuple
}

func (c methodCall) unpack(required int, into ...any) error {
	return starlark.UnpackPositionalArgs(c.name, c.arguments, c.keywords, required, into...)
}

// stringMethods are the methods that the tests compare with Python's. No other can be called.
var stringMethods = map[string]func(methodCall) (starlark.Value, error){
	"replace": native, "partition": native, "rpartition": native, "removeprefix": native, "removesuffix": native, "isalpha": native,
	"find": search, "rfind": search, "index": search, "rindex": search, "count": search, "startswith": search, "endswith": search,
	"strip": strip, "lstrip": strip, "rstrip": strip, "split": split, "rsplit": split, "splitlines": splitLines,
	"join": join, "zfill": zeroFill, "format": format, "isdigit": isDigits,

	"upper": convert(upper), "lower": convert(lower),
	"title":      convert(func(text string) string { return recase(text, func(previous rune) bool { return !isCased(previous) }) }),
	"capitalize": convert(func(text string) string { return recase(text, func(previous rune) bool { return previous < 0 }) }),

	"isspace": holds(isSpace, isSpace), "isalnum": holds(isAlphanumeric, isAlphanumeric),
	"islower": holds(isLower, func(r rune) bool { return isLower(r) || !isCased(r) }),
	"isupper": holds(isUpper, func(r rune) bool { return isUpper(r) || !isCased(r) }),
}

// native calls Starlark's method of the same name.
func native(c methodCall) (starlark.Value, error) {
	method, _ := starlark.String(c.text).Attr(c.name)
	return starlark.Call(c.thread, method, c.arguments, c.keywords)
}

func convert(change func(string) string) func(methodCall) (starlark.Value, error) {
	return func(c methodCall) (starlark.Value, error) { return starlark.String(change(c.text)), c.unpack(0) }
}

// holds makes a method that tests some character and every character.
func holds(some, every func(rune) bool) func(methodCall) (starlark.Value, error) {
	return func(c methodCall) (starlark.Value, error) {
		return starlark.Bool(strings.ContainsFunc(c.text, some) && strings.TrimFunc(c.text, every) == ""), c.unpack(0)
	}
}

func isSpace(r rune) bool        { return unicode.IsSpace(r) || (r >= 0x1c && r <= 0x1f) }
func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
func isLower(r rune) bool        { return unicode.In(r, unicode.Ll, unicode.Other_Lowercase) }
func isUpper(r rune) bool        { return unicode.In(r, unicode.Lu, unicode.Other_Uppercase) }
func isCased(r rune) bool        { return isLower(r) || isUpper(r) || unicode.IsTitle(r) }
func isASCII(text string) bool   { return utf8.RuneCountInString(text) == len(text) }

func isDigits(c methodCall) (starlark.Value, error) {
	isOtherNumber := func(r rune) bool { return unicode.Is(unicode.No, r) }
	if rest := strings.TrimFunc(c.text, func(r rune) bool { return unicode.IsDigit(r) || isOtherNumber(r) }); rest == "" && strings.ContainsFunc(c.text, isOtherNumber) {
		return nil, errors.New("isdigit is not supported on superscripts, fractions and the like")
	}
	return holds(unicode.IsDigit, unicode.IsDigit)(c)
}

func upper(text string) string {
	if isASCII(text) {
		return strings.ToUpper(text)
	}
	return cases.Upper(language.Und).String(text)
}

func lower(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	return cases.Lower(language.Und).String(text)
}

// recase puts the first letter of each word in title case, and the others in
// lower case. The text is lowered whole, since a sigma's form depends on its neighbours.
func recase(text string, startsWord func(previous rune) bool) string {
	var result strings.Builder
	lowered, previous, title := lower(text), rune(-1), cases.Title(language.Und)
	for _, letter := range text {
		size := len(lower(string(letter)))
		if startsWord(previous) {
			result.WriteString(title.String(string(letter)))
		} else {
			result.WriteString(lowered[:size])
		}
		lowered, previous = lowered[size:], letter
	}
	return result.String()
}

// search runs a method that takes (needle, start, end), and counts in characters.
func search(c methodCall) (starlark.Value, error) {
	var needle starlark.Value
	start, end := starlark.Value(starlark.None), starlark.Value(starlark.None)
	if err := c.unpack(1, &needle, &start, &end); err != nil {
		return nil, err
	}
	skipped := 0
	if len(c.arguments) > 1 {
		needles, _ := needle.(starlark.Tuple)
		if empty, _ := contains(append(starlark.Tuple{needle}, needles...), starlark.String("")); empty {
			return nil, errors.New(c.name + " of empty text takes no start or end")
		}
		window, err := slice(c.thread, nil, starlark.Tuple{starlark.String(c.text), start, end, starlark.None}, nil)
		if err != nil {
			return nil, err
		}
		if skipped, _ = starlark.AsInt32(start); skipped < 0 {
			skipped = max(0, skipped+utf8.RuneCountInString(c.text))
		}
		c.text, c.arguments = string(window.(starlark.String)), c.arguments[:1]
	}
	result, err := native(c)
	if offset, isInt := result.(starlark.Int); isInt && c.name != "count" && offset.Sign() >= 0 {
		bytes, _ := offset.Int64()
		return starlark.MakeInt(skipped + utf8.RuneCountInString(c.text[:bytes])), nil
	}
	return result, err
}

// optionalText is an argument that is text or None.
type optionalText struct {
	text  string
	given bool
}

// Unpack implements starlark.Unpacker.
func (o *optionalText) Unpack(value starlark.Value) error {
	if o.text, o.given = starlark.AsString(value); !o.given && value != starlark.None {
		return errors.New("got " + value.Type() + ", want string")
	}
	return nil
}

func strip(c methodCall) (starlark.Value, error) {
	var set optionalText
	err := c.unpack(0, &set)
	stripped := isSpace
	if set.given {
		stripped = func(r rune) bool { return strings.ContainsRune(set.text, r) }
	}
	if c.name != "rstrip" {
		c.text = strings.TrimLeftFunc(c.text, stripped)
	}
	if c.name != "lstrip" {
		c.text = strings.TrimRightFunc(c.text, stripped)
	}
	return starlark.String(c.text), err
}

func split(c methodCall) (starlark.Value, error) {
	var separator optionalText
	most := -1
	if err := starlark.UnpackArgs(c.name, c.arguments, c.keywords, "sep?", &separator, "maxsplit?", &most); err != nil {
		return nil, err
	}
	if separator.given && separator.text == "" {
		return nil, errors.New(c.name + ": the separator is empty")
	}
	if c.name == "split" {
		return textList(splitFromLeft(c.text, separator.text, most)), nil
	}
	parts := splitFromLeft(reverse(c.text), reverse(separator.text), most)
	slices.Reverse(parts)
	for i, part := range parts {
		parts[i] = reverse(part)
	}
	return textList(parts), nil
}

// splitFromLeft splits at runs of white space if the separator is empty.
func splitFromLeft(text, separator string, most int) (parts []string) {
	if most < 0 || most > len(text) {
		most = len(text)
	}
	if separator != "" {
		return strings.SplitN(text, separator, most+1)
	}
	for text = strings.TrimLeftFunc(text, isSpace); text != ""; text = strings.TrimLeftFunc(text, isSpace) {
		end := strings.IndexFunc(text, isSpace)
		if end < 0 || len(parts) == most {
			end = len(text)
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	return parts
}

func reverse(text string) string {
	letters := []rune(text)
	slices.Reverse(letters)
	return string(letters)
}

var line = regexp.MustCompile(`(.*?)(?:\r\n|[\n\r\v\f\x1c-\x1e\x{85}\x{2028}\x{2029}]|$)`)

func splitLines(c methodCall) (starlark.Value, error) {
	var keepEnds bool
	err := c.unpack(0, &keepEnds)
	var lines []string
	for _, match := range line.FindAllStringSubmatch(c.text, -1) {
		if keepEnds && match[0] != "" {
			lines = append(lines, match[0])
		} else if match[0] != "" {
			lines = append(lines, match[1])
		}
	}
	return textList(lines), err
}

func textList(texts []string) *starlark.List {
	items := make([]starlark.Value, len(texts))
	for i, text := range texts {
		items[i] = starlark.String(text)
	}
	return starlark.NewList(items)
}

func join(c methodCall) (starlark.Value, error) {
	if len(c.arguments) == 1 {
		c.arguments = starlark.Tuple{characters(c.arguments[0])}
	}
	return native(c)
}

func zeroFill(c methodCall) (starlark.Value, error) {
	var width int16
	err := c.unpack(1, &width)
	sign := ""
	if strings.HasPrefix(c.text, "+") || strings.HasPrefix(c.text, "-") {
		sign = c.text[:1]
	}
	return starlark.String(sign + strings.Repeat("0", max(0, int(width)-utf8.RuneCountInString(c.text))) + c.text[len(sign):]), err
}
