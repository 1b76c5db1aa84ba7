package singer

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// Value is the text of a JSON value whose syntax has been checked. The zero
// Value is an absent one.
type Value struct {
	Raw []byte
	// Escaped is false if no string in it has a backslash.
	Escaped bool
}

// Field is one member of a record.
type Field struct {
	Name  []byte
	Value Value
}

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return len(v.Raw) == 0 || v.Raw[0] == 'n' }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return len(v.Raw) > 0 && v.Raw[0] == '"' }

// Type returns the value's type as JSON Schema names it. Every number is a "number".
func (v Value) Type() string {
	if v.IsNull() {
		return "null"
	}
	switch v.Raw[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	}
	return "number"
}

// Text returns the content of a string, and the JSON of anything else. It may
// share the value's memory.
func (v Value) Text() []byte {
	switch {
	case !v.IsString():
		return v.Raw
	case v.Escaped:
		return v.AppendText(nil)
	}
	return v.Raw[1 : len(v.Raw)-1]
}

// AppendText appends what Text returns. Half a surrogate pair becomes U+FFFD.
func (v Value) AppendText(dst []byte) []byte {
	if !v.IsString() || !v.Escaped {
		return append(dst, v.Text()...)
	}
	for rest := v.Raw[1 : len(v.Raw)-1]; ; {
		plain := bytes.IndexByte(rest, '\\')
		if plain < 0 {
			return append(dst, rest...)
		}
		character, length := Unescape(rest[plain:])
		dst, rest = utf8.AppendRune(append(dst, rest[:plain]...), character), rest[plain+length:]
	}
}

// Elements yields the elements of an array.
func (v Value) Elements(yield func(Value) bool) {
	s := scanner{text: v.Raw}
	for i := s.skipSpace(1); i < len(v.Raw)-1; {
		element, end := s.take(i)
		if !yield(element) {
			return
		}
		i = s.skipSpace(s.skipSpace(end) + 1)
	}
}

// FirstValue returns the value that a valid JSON text starts with.
func FirstValue(text []byte) Value {
	value, _ := (&scanner{text: text}).take(0)
	return value
}

// WalkObject goes once through the object that a valid JSON text starts with, and returns its length.
// Visit gets each name and the offset of its value, and returns that value's length.
func WalkObject(text []byte, visit func(name []byte, at int) (length int)) (length int) {
	return (&scanner{text: text}).members(0, func(name []byte, at int) int { return at + visit(name, at) })
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// Unescape decodes the valid escape that text starts with, and returns its
// length. Half a surrogate pair gives U+FFFD.
func Unescape(text []byte) (character rune, length int) {
	if text[1] != 'u' {
		return rune(unescaped[text[1]]), 2
	}
	if character = codeUnit(text); !utf16.IsSurrogate(character) {
		return character, 6
	}
	if character = utf16.DecodeRune(character, codeUnit(text[6:])); character == utf8.RuneError {
		return character, 6
	}
	return character, 12
}

// codeUnit returns the number of a leading \uXXXX, or -1.
func codeUnit(text []byte) (unit rune) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	for _, digit := range text[2:6] {
		switch {
		case digit-'0' <= 9:
			unit = unit<<4 | rune(digit-'0')
		case (digit|0x20)-'a' <= 5:
			unit = unit<<4 | rune((digit|0x20)-'a'+10)
		default:
			return -1
		}
	}
	return unit
}
