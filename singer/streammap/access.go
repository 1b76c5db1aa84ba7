package streammap

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ncruces/go-strftime"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"tap-mongodb/singer"
)

// index is value[key]. What is not there is None.
func index(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	switch container := characters(arguments[0]).(type) {
	case starlark.Mapping:
		value, _, err := container.Get(arguments[1])
		return noteNull(thread, value), err
	case starlark.Indexable:
		at, err := starlark.AsInt32(arguments[1])
		if at < 0 {
			at += container.Len()
		}
		if err == nil && at >= 0 && at < container.Len() {
			return noteNull(thread, container.Index(at)), nil
		}
	}
	return noteNull(thread, nil), nil
}

var dateParts = map[string]func(time.Time) int{
	"year": time.Time.Year, "month": func(t time.Time) int { return int(t.Month()) }, "day": time.Time.Day,
	"hour": time.Time.Hour, "minute": time.Time.Minute, "second": time.Time.Second,
	"microsecond": func(t time.Time) int { return t.Nanosecond() / 1000 },
}

// attribute is value.name: a field of an object, or a part of a date.
func attribute(thread *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	text, isText := starlark.AsString(arguments[0])
	if part := dateParts[string(arguments[1].(starlark.String))]; isText && part != nil {
		moment, err := parseDate(text)
		return starlark.MakeInt(part(moment)), err
	}
	if isText && len(text) == 24 && arguments[1] == starlark.String("generation_time") { // of an ObjectId
		seconds, err := strconv.ParseUint(text[:8], 16, 32)
		return starlark.String(time.Unix(int64(seconds), 0).UTC().Format("2006-01-02T15:04:05+00:00")), err
	}
	return index(thread, b, arguments, nil)
}

// slicer has Starlark work out the bounds of a slice.
var slicer, _ = starlark.EvalOptions(&syntax.FileOptions{}, &starlark.Thread{}, "", "lambda x, a, b, c: x[a:b:c]", nil)

// slice is value[a:b:c]. Starlark counts a string's bytes; Python its characters.
func slice(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	text, isText := starlark.AsString(arguments[0])
	if !isText || utf8.RuneCountInString(text) == len(text) {
		return starlark.Call(thread, slicer, arguments, nil)
	}
	part, err := starlark.Call(thread, slicer, append(starlark.Tuple{characters(arguments[0])}, arguments[1:]...), nil)
	if err != nil {
		return nil, err
	}
	var joined strings.Builder
	for _, character := range part.(starlark.Tuple) {
		joined.WriteString(string(character.(starlark.String)))
	}
	return starlark.String(joined.String()), nil
}

// A date is its ISO text here, so its methods are methods of strings.
var dateMethods = map[string]func(moment time.Time, text, argument string) starlark.Value{
	"isoformat": func(_ time.Time, text, _ string) starlark.Value { return starlark.String(text) },
	"date":      func(t time.Time, _, _ string) starlark.Value { return starlark.String(t.Format(time.DateOnly)) },
	"timestamp": func(t time.Time, _, _ string) starlark.Value { return starlark.Float(t.UnixMicro()) / 1e6 },
	"strftime":  func(t time.Time, _, layout string) starlark.Value { return starlark.String(strftime.Format(layout, t)) },
}

func parseDate(text string) (time.Time, error) {
	moment, err := singer.ParseTime(text)
	if err != nil {
		return moment, errors.New("a value is not a date")
	}
	return moment, nil
}

func isMethodName(name string) bool {
	return dateMethods[name] != nil || slices.Contains([]string{"get", "keys", "values", "items", "zfill"}, name) ||
		(slices.Contains(starlark.String("").AttrNames(), name) && !strings.HasPrefix(name, "elem") && !strings.HasPrefix(name, "codepoint"))
}

// callMethod is value.name(arguments).
func callMethod(thread *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	receiver, name, arguments := arguments[0], string(arguments[1].(starlark.String)), arguments[2:]
	text, isText := starlark.AsString(receiver)
	object, isObject := receiver.(starlark.Mapping)
	switch {
	case isText && dateMethods[name] != nil:
		var argument string
		moment, err := parseDate(text)
		err = errors.Join(err, starlark.UnpackPositionalArgs(name, arguments, keywords, 0, &argument))
		return dateMethods[name](moment, text, argument), err
	case isText && name == "zfill":
		var width uint16
		err := starlark.UnpackPositionalArgs(name, arguments, keywords, 1, &width)
		digits := strings.TrimLeft(text, "+-")
		return starlark.String(text[:len(text)-len(digits)] + strings.Repeat("0", max(0, int(width)-utf8.RuneCountInString(text))) + digits), err
	case name == "split" || name == "rsplit":
		separator, most := starlark.Value(starlark.None), starlark.Value(starlark.MakeInt(-1))
		if err := starlark.UnpackArgs(name, arguments, keywords, "sep?", &separator, "maxsplit?", &most); err != nil {
			return nil, err
		}
		arguments, keywords = starlark.Tuple{separator, most}, nil
	case name == "format":
		texts, err := formatOperands(thread, b, starlark.Tuple{arguments}, nil)
		if err != nil {
			return nil, err
		}
		arguments = texts.(starlark.Tuple)
	case name == "get" && len(arguments) > 0 && (isObject || receiver == starlark.None):
		if isObject {
			if value, found, err := object.Get(arguments[0]); found || err != nil {
				return noteNull(thread, value), err
			}
		}
		return noteNull(thread, append(arguments, nil)[1]), nil
	}

	if lazy, ok := receiver.(lazyObject); ok {
		receiver = lazy.dict()
	}
	var method starlark.Value
	if owner, ok := receiver.(starlark.HasAttrs); ok {
		method, _ = owner.Attr(name)
	}
	if method == nil {
		return nil, fmt.Errorf("a value of type %s has no method %s", receiver.Type(), name)
	}
	result, err := starlark.Call(thread, method, arguments, keywords)
	if err == nil && isText && (strings.HasSuffix(name, "find") || strings.HasSuffix(name, "index")) {
		if offset, _ := starlark.AsInt32(result); offset > 0 {
			return length(thread, b, starlark.Tuple{starlark.String(text[:offset])}, nil)
		}
	}
	return result, err
}
