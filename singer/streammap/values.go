package streammap

import (
	"errors"
	"strconv"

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
	for name, value := range gjson.Parse(string(o)).ForEach {
		if isText && name.Str == wanted {
			return valueOf(value), true, nil
		}
	}
	return nil, false, nil
}
