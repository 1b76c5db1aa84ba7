package raw

import (
	"bytes"
	"fmt"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// AppendIdentity appends bytes that two values share exactly when the server,
// without a collation, finds them equal.
func AppendIdentity(dst []byte, value bson.RawValue) []byte {
	class := ClassOf(value.Type)
	switch dst = append(dst, byte(class)); {
	case IsInteger(value):
		dst = strconv.AppendInt(dst, value.AsInt64(), 10)
	case class == Number:
		if exact, special := Exact(value); exact != nil {
			dst = append(dst, exact.RatString()...)
		} else {
			dst = fmt.Append(dst, special)
		}
	case class == Object || class == Array:
		for name, inner := range Fields(value.Value) {
			dst = AppendIdentity(AppendName(dst, bson.TypeEmbeddedDocument, name), inner)
		}
	default:
		return append(dst, value.Value...)
	}
	return append(dst, 0)
}

// Describe returns an _id for a message.
func Describe(id bson.RawValue) string {
	text, err := bson.MarshalExtJSON(bson.D{{Key: "", Value: id}}, false, false)
	if err != nil {
		return "(none)"
	}
	return fmt.Sprintf("%.200s", bytes.TrimPrefix(text[:len(text)-1], []byte(`{"":`)))
}
