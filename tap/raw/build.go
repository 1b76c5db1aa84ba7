package raw

import (
	"encoding/binary"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// EmptyBytes is the length of a document or array with nothing in it.
const EmptyBytes = 5

// AppendName begins a field. Its value's bytes follow.
func AppendName(dst []byte, kind bson.Type, name []byte) []byte {
	return append(append(append(dst, byte(kind)), name...), 0)
}

// Close ends the document that began with four spare bytes at start.
func Close(dst []byte, start int) []byte {
	dst = append(dst, 0)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

// Rewrite copies a document with the bytes that change gives for each value.
// Nil leaves the field out.
func Rewrite(document []byte, change func(name string, value bson.RawValue) []byte) []byte {
	out := make([]byte, 4, len(document))
	for name, value := range Fields(document) {
		if data := change(string(name), value); data != nil {
			out = append(AppendName(out, value.Type, name), data...)
		}
	}
	return Close(out, 0)
}

// Without copies a document, less these top-level fields.
func Without(document []byte, names ...string) []byte {
	return Rewrite(document, func(name string, value bson.RawValue) []byte {
		if slices.Contains(names, name) {
			return nil
		}
		return value.Value
	})
}
