package streammap

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// index is value[key]. What is not there is None.
func index(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	switch container := characters(arguments[0]).(type) {
	case starlark.Mapping:
		value, found, err := lookUp(container, arguments[1])
		if !found {
			value = nil
		}
		return noteNull(thread, value), err
	case starlark.Indexable:
		if _, isName := arguments[1].(starlark.String); isName {
			break
		}
		at, err := starlark.AsInt32(boolAsInt(arguments[1]))
		if err != nil {
			return nil, fmt.Errorf("a value of type %s is no index, or too large", arguments[1].Type())
		}
		if at < 0 {
			at += container.Len()
		}
		if at >= 0 && at < container.Len() {
			return noteNull(thread, container.Index(at)), nil
		}
	case view:
		return nil, errors.New("keys(), values() and items() have no index; put them in list()")
	}
	return noteNull(thread, nil), nil
}

// scalarAttributes exist in Python on numbers, dates, ObjectIds, UUIDs or
// Decimal128s, and must not be taken for missing fields.
var scalarAttributes = []string{"real", "imag", "numerator", "denominator", "tzinfo", "fold", "binary", "hex", "int", "urn", "bid"}

// attribute is value.name: a field of an object, or a part of a date.
func attribute(thread *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	text, isText := starlark.AsString(arguments[0])
	if part := dateParts[string(arguments[1].(starlark.String))]; isText && part != nil {
		moment, err := parseDate(text)
		return starlark.MakeInt(part(moment)), err
	}
	if isText && len(text) == 24 && arguments[1] == starlark.String("generation_time") { // of an ObjectId
		seconds, err := strconv.ParseUint(text[:8], 16, 32)
		return starlark.String(isoText(time.Unix(int64(seconds), 0).UTC())), err
	}
	name := string(arguments[1].(starlark.String))
	if _, isObject := arguments[0].(starlark.Mapping); !isObject && arguments[0] != starlark.None && slices.Contains(scalarAttributes, name) {
		return nil, fmt.Errorf("the attribute %s is not supported", name)
	}
	return index(thread, b, arguments, nil)
}

// slicer has Starlark work out the bounds of a slice.
var slicer, _ = starlark.EvalOptions(&syntax.FileOptions{}, &starlark.Thread{}, "", "lambda x, a, b, c: x[a:b:c]", nil)

// slice is value[a:b:c]. Starlark counts a string's bytes; Python its characters.
func slice(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	text, isText := starlark.AsString(arguments[0])
	if !isText || isASCII(text) {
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

func isMethodName(name string) bool {
	return stringMethods[name] != nil || dateMethods[name] != nil || slices.Contains([]string{"get", "keys", "values", "items"}, name)
}

// callMethod is value.name(arguments).
func callMethod(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	receiver := arguments[0]
	text, isText := starlark.AsString(receiver)
	object, isObject := receiver.(starlark.IterableMapping)
	items, isList := receiver.(*starlark.List)
	call := methodCall{thread, text, string(arguments[1].(starlark.String)), arguments[2:], keywords}
	switch {
	case isText && stringMethods[call.name] != nil:
		return stringMethods[call.name](call)
	case isText && dateMethods[call.name] != nil:
		moment, err := parseDate(text)
		if err != nil {
			return nil, err
		}
		return dateMethods[call.name](moment, call)
	case call.name == "get" && (isObject || receiver == starlark.None):
		var key, fallback starlark.Value
		if err := call.unpack(1, &key, &fallback); err != nil {
			return nil, err
		}
		if isObject {
			if value, found, err := lookUp(object, key); found || err != nil {
				return noteNull(thread, value), err
			}
		}
		return noteNull(thread, fallback), nil
	case isObject && slices.Contains([]string{"keys", "values", "items"}, call.name):
		return newView(call.name, object), call.unpack(0)
	case isList && call.name == "index" && len(call.arguments) == 1:
		at, err := position(items, call.arguments[0])
		if at < 0 {
			err = fmt.Errorf("index: the list lacks a value of type %s", call.arguments[0].Type())
		}
		return starlark.MakeInt(at), err
	}
	return nil, fmt.Errorf("the method %s is not supported on a value of type %s", call.name, receiver.Type())
}
