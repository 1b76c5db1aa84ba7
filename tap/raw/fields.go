// Package raw reads BSON in place, and knows the order in which MongoDB sorts it.
package raw

import (
	"bytes"
	"encoding/binary"
	"iter"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Fields yields the names and values of a document or array without copying.
// It trusts the server's validation, and panics on malformed bytes.
func Fields(document []byte) iter.Seq2[[]byte, bson.RawValue] {
	return func(yield func([]byte, bson.RawValue) bool) {
		for rest := document[min(4, len(document)):]; len(rest) > 1; {
			kind, end := bson.Type(rest[0]), 1
			for rest[end] != 0 {
				end++
			}
			name, data := rest[1:end], rest[end+1:]
			size := Size(kind, data)
			if !yield(name, bson.RawValue{Type: kind, Value: data[:size:size]}) {
				return
			}
			rest = data[size:]
		}
	}
}

// Size returns the length of the value of this type at the start of data.
func Size(kind bson.Type, data []byte) int {
	switch kind {
	case bson.TypeString, bson.TypeSymbol, bson.TypeJavaScript:
		return 4 + Length(data)
	case bson.TypeEmbeddedDocument, bson.TypeArray, bson.TypeCodeWithScope:
		return Length(data)
	case bson.TypeDouble, bson.TypeDateTime, bson.TypeInt64, bson.TypeTimestamp:
		return 8
	case bson.TypeInt32:
		return 4
	case bson.TypeObjectID:
		return 12
	case bson.TypeBoolean:
		return 1
	case bson.TypeDecimal128:
		return 16
	case bson.TypeBinary:
		return 5 + Length(data)
	case bson.TypeDBPointer:
		return 16 + Length(data)
	case bson.TypeRegex:
		pattern := bytes.IndexByte(data, 0) + 1
		return pattern + bytes.IndexByte(data[pattern:], 0) + 1
	default:
		return 0
	}
}

// Nests reports whether a value is a document or an array.
func Nests(value bson.RawValue) bool {
	return value.Type == bson.TypeEmbeddedDocument || value.Type == bson.TypeArray
}

// Length reads the length with which strings, binaries and documents begin.
func Length(data []byte) int { return int(binary.LittleEndian.Uint32(data)) }

// Text returns the bytes of the BSON string at the start of data.
func Text(data []byte) []byte { return data[4 : 3+Length(data)] }

// Field returns a document's first field of this name, or the zero value.
func Field(document []byte, name string) bson.RawValue {
	for found, value := range Fields(document) {
		if string(found) == name {
			return value
		}
	}
	return bson.RawValue{}
}

// Document returns the named subdocument, or nil.
func Document(document []byte, name string) bson.Raw {
	found, _ := Field(document, name).DocumentOK()
	return found
}

// Along calls visit for each value that a query on the dotted path compares:
// it passes through arrays, and visits the elements of a last one.
func Along(document []byte, path []string, visit func(value bson.RawValue, inArray bool)) {
	along(Field(document, path[0]), path[1:], false, visit)
}

func along(value bson.RawValue, path []string, inArray bool, visit func(bson.RawValue, bool)) {
	switch {
	case value.Type == bson.TypeArray:
		for index, element := range Fields(value.Value) {
			if len(path) > 0 && string(index) == path[0] {
				along(element, path[1:], true, visit)
			}
			if element.Type != bson.TypeArray {
				along(element, path, true, visit)
			}
		}
	case len(path) == 0 && value.Type != 0:
		visit(value, inArray)
	case value.Type == bson.TypeEmbeddedDocument:
		along(Field(value.Value, path[0]), path[1:], inArray, visit)
	}
}
