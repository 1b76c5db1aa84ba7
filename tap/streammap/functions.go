package streammap

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"tap-mongodb/singer"
)

type builtin = func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error)

// functions are all that an expression can call. A module's members have
// underscores for dots. Names that begin with one stand for syntax.
var functions = func() starlark.StringDict {
	all := starlark.StringDict{}
	for _, name := range []string{"abs", "all", "any", "bool", "tuple"} {
		all[name] = starlark.Universe[name]
	}
	now := func(layout string) builtin { return constant(func() string { return time.Now().UTC().Format(layout) }) }
	for name, function := range map[string]builtin{
		"_index": index, "_attribute": attribute, "_slice": slice, "_method": callMethod,
		"_operate": operate, "_is": identical, "dict": toDict, "min": ordered("min"), "max": ordered("max"), "sorted": ordered("sorted"),
		"md5":    ofText(func(text string) (any, error) { sum := md5.Sum([]byte(text)); return sum[:], nil }),
		"sha256": ofText(func(text string) (any, error) { sum := sha256.Sum256([]byte(text)); return sum[:], nil }),
		"int":    cast("int"), "float": cast("float"), "str": toText, "len": length, "list": toList,
		"rand": randomFraction, "randint": randomBelow, "uuid4": constant(uuid.NewString),

		"json_dumps": dumpJSON, "json_loads": ofText(loadJSON),
		"datetime_datetime_now": now(singer.TimeLayout), "datetime_datetime_utcnow": now(singer.TimeLayout),
		"datetime_date_today": now(time.DateOnly),
		// Dates compare as text, so they are in UTC. The parts of one are read at its own offset.
		"datetime_datetime_fromisoformat": ofText(func(text string) (any, error) { moment, err := parseDate(text); return moment.UTC(), err }),
		"_local_date":                     ofText(func(text string) (any, error) { return parseDate(text) }),
	} {
		all[name] = starlark.NewBuiltin(name, function)
	}
	return all
}()

func constant(value func() string) builtin {
	return func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error) {
		return starlark.String(value()), nil
	}
}

// ofText makes a function of one string. Its result is a value, a digest or a time.
func ofText(function func(string) (any, error)) builtin {
	return func(_ *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
		var text string
		if err := starlark.UnpackPositionalArgs(b.Name(), arguments, keywords, 1, &text); err != nil {
			return nil, err
		}
		switch result, err := function(text); result := result.(type) {
		case []byte:
			return starlark.String(hex.EncodeToString(result)), err
		case time.Time:
			return starlark.String(isoText(result)), err
		case starlark.Value:
			return result, err
		default:
			return nil, err
		}
	}
}

func one(b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (value starlark.Value, err error) {
	err = starlark.UnpackPositionalArgs(b.Name(), arguments, keywords, 1, &value)
	return value, err
}

// cast allows spaces around a number, as Python does.
func cast(name string) builtin {
	return func(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
		if len(arguments) > 0 {
			if text, ok := starlark.AsString(arguments[0]); ok {
				if name == "float" && strings.ContainsAny(text, "xX") {
					return nil, errors.New("float: the text is not a decimal number")
				}
				arguments = append(starlark.Tuple{starlark.String(strings.TrimSpace(text))}, arguments[1:]...)
			}
		}
		return starlark.Call(thread, starlark.Universe[name], arguments, keywords)
	}
}

// toText fails on None, so that a missing field gives null and not "None".
func toText(thread *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	value, err := one(b, arguments, keywords)
	if err != nil || noteNull(thread, value) == starlark.None {
		return nil, errors.Join(err, errors.New("str got NoneType"))
	}
	return starlark.String(pythonText(value)), nil
}

func length(_ *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	value, err := one(b, arguments, keywords)
	if err != nil {
		return nil, err
	}
	if text, ok := starlark.AsString(value); ok {
		return starlark.MakeInt(utf8.RuneCountInString(text)), nil
	}
	if size := starlark.Len(value); size >= 0 {
		return starlark.MakeInt(size), nil
	}
	return nil, fmt.Errorf("a value of type %s has no len", value.Type())
}

func toList(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	if len(arguments) == 1 {
		arguments = starlark.Tuple{characters(arguments[0])}
	}
	return starlark.Call(thread, starlark.Universe["list"], arguments, keywords)
}

// characters returns a string as a tuple of its characters, and any other value as it is.
func characters(value starlark.Value) starlark.Value {
	text, ok := starlark.AsString(value)
	if !ok {
		return value
	}
	all := make(starlark.Tuple, 0, len(text))
	for _, character := range text {
		all = append(all, starlark.String(character))
	}
	return all
}

func toDict(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	dict, err := starlark.Call(thread, starlark.Universe["dict"], arguments, keywords)
	return dict, errors.Join(err, checkKeys(dict))
}

// ordered makes min, max or sorted.
func ordered(name string) builtin {
	return func(thread *starlark.Thread, _ *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
		if err := checkOrder(thread, arguments); err != nil {
			return nil, err
		}
		return starlark.Call(thread, starlark.Universe[name], arguments, keywords)
	}
}

func randomFraction(_ *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	return starlark.Float(rand.Float64()), starlark.UnpackPositionalArgs(b.Name(), arguments, keywords, 0)
}

func randomBelow(_ *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	var top int
	err := starlark.UnpackPositionalArgs(b.Name(), arguments, keywords, 1, &top)
	return starlark.MakeInt(int(rand.Float64() * float64(top))), err
}

func dumpJSON(thread *starlark.Thread, b *starlark.Builtin, arguments starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	var value, ignored starlark.Value
	style := pythonJSON
	if err := starlark.UnpackArgs(b.Name(), arguments, keywords, "obj", &value, "default?", &ignored, "sort_keys?", &style.sorted); err != nil {
		return nil, err
	}
	if noteNull(thread, value) == starlark.None {
		return starlark.None, nil
	}
	text, err := style.append(nil, value)
	return starlark.String(text), err
}

func loadJSON(text string) (any, error) {
	if !gjson.Valid(text) {
		return nil, errors.New("json.loads: the text is not JSON")
	}
	return parseJSON(text), nil
}
