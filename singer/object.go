package singer

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/tidwall/gjson"
)

// Member is one name and its JSON value.
type Member struct {
	Name  string
	Value json.RawMessage
}

// Object is a JSON object that keeps its order, as columns, stream maps and
// MongoDB queries need.
type Object []Member

// Members returns the members of valid JSON text, or none if it is no object.
func Members(text []byte) Object {
	var object Object
	if parsed := gjson.ParseBytes(text); parsed.IsObject() {
		for name, value := range parsed.ForEach {
			object = append(object, Member{name.Str, json.RawMessage(value.Raw)})
		}
	}
	return object
}

// Get returns the named value, or nil.
func (o Object) Get(name string) json.RawMessage {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

// Set replaces the named value, or adds it at the end.
func (o *Object) Set(name string, value json.RawMessage) {
	if i := o.index(name); i >= 0 {
		(*o)[i].Value = value
		return
	}
	*o = append(*o, Member{name, value})
}

// Without returns a copy that lacks the named member.
func (o Object) Without(name string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return m.Name == name })
}

// Names returns the members' names in order.
func (o Object) Names() []string {
	names := make([]string, len(o))
	for i, member := range o {
		names[i] = member.Name
	}
	return names
}

func (o Object) index(name string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Name == name })
}

// JSON returns the object as text.
func (o Object) JSON() json.RawMessage {
	text := []byte{'{'}
	for i, member := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, Quote(member.Name)...), ':'), member.Value...)
	}
	return append(text, '}')
}

// MarshalJSON implements json.Marshaler.
func (o Object) MarshalJSON() ([]byte, error) { return o.JSON(), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(text []byte) error {
	if text[0] != '{' && string(text) != "null" {
		return errors.New("a JSON object is expected")
	}
	*o = Members(text)
	return nil
}

// Quote returns text as a JSON string.
func Quote(text string) json.RawMessage { return mustMarshal(text) }

// WriteIndented writes JSON for people to read.
func WriteIndented(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// mustMarshal is for this package's own values, which always marshal.
func mustMarshal(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
