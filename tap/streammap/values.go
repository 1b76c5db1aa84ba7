package streammap

import (
	"errors"
	"math/big"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"
)

// parseJSON turns valid JSON into a value. Empty text is None.
func parseJSON(text string) starlark.Value { return valueOf(gjson.Parse(text)) }

func valueOf(parsed gjson.Result) starlark.Value {
	switch {
	case parsed.Type == gjson.String:
		return starlark.String(parsed.Str)
	case parsed.Type == gjson.Number:
		if integer, err := strconv.ParseInt(parsed.Raw, 10, 64); err == nil {
			return starlark.MakeInt64(integer)
		}
		if !strings.ContainsAny(parsed.Raw, ".eE") {
			integer, _ := new(big.Int).SetString(parsed.Raw, 10) // it is valid JSON
			return starlark.MakeBigInt(integer)
		}
		return starlark.Float(parsed.Num)
	case parsed.IsBool():
		return starlark.Bool(parsed.Bool())
	case parsed.IsArray():
		var items []starlark.Value
		for _, item := range parsed.ForEach {
			items = append(items, valueOf(item))
		}
		return starlark.NewList(items)
	case parsed.IsObject():
		object := starlark.NewDict(0)
		for name, value := range parsed.ForEach {
			_ = object.SetKey(starlark.String(name.Str), valueOf(value)) // a string is hashable
		}
		return object
	}
	return starlark.None
}

// lazyObject is the JSON of an object. Reading a field of it decodes only that
// field, which is what keeps a map over large documents fast.
type lazyObject string

func (o lazyObject) dict() *starlark.Dict { return parseJSON(string(o)).(*starlark.Dict) }

func (o lazyObject) String() string             { return o.dict().String() }
func (o lazyObject) Type() string               { return "dict" }
func (o lazyObject) Freeze()                    {}
func (o lazyObject) Truth() starlark.Bool       { return o != "{}" }
func (o lazyObject) Hash() (uint32, error)      { return 0, errors.New("unhashable type: dict") }
func (o lazyObject) Len() int                   { return o.dict().Len() }
func (o lazyObject) Items() []starlark.Tuple    { return o.dict().Items() }
func (o lazyObject) Iterate() starlark.Iterator { return o.dict().Iterate() }

func (o lazyObject) Get(key starlark.Value) (starlark.Value, bool, error) {
	wanted, isText := starlark.AsString(key)
	if !isText {
		_, err := key.Hash()
		return nil, false, err
	}
	for name, value := range gjson.Parse(string(o)).ForEach {
		if name.Str == wanted {
			return valueOf(value), true, nil
		}
	}
	return nil, false, nil
}

// view is the result of a dict's keys, values or items. It is not a list: Python prints and compares it differently.
type view struct {
	method string
	items  *starlark.List
}

func newView(method string, object starlark.IterableMapping) view {
	var items []starlark.Value
	for _, item := range object.Items() {
		switch method {
		case "keys":
			items = append(items, item[0])
		case "values":
			items = append(items, item[1])
		default:
			items = append(items, item)
		}
	}
	return view{method, starlark.NewList(items)}
}

func (v view) String() string             { return v.Type() + "(" + pythonRepr(v.items) + ")" }
func (v view) Type() string               { return "dict_" + v.method }
func (v view) Freeze()                    {}
func (v view) Truth() starlark.Bool       { return v.items.Truth() }
func (v view) Hash() (uint32, error)      { return 0, errors.New("unhashable type: " + v.Type()) }
func (v view) Len() int                   { return v.items.Len() }
func (v view) Iterate() starlark.Iterator { return v.items.Iterate() }
