package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// maxIDBytes keeps an object_id under the 2.7 kB that Postgres can index.
const maxIDBytes = 2000

// Lookalike returns the class of the ids that a string id could be taken for, or raw.Other.
func Lookalike(id bson.RawValue) raw.Class {
	if raw.ClassOf(id.Type) != raw.String || alwaysQuoted(raw.Text(id.Value)) {
		return raw.Other
	}
	return imitates(raw.Text(id.Value))
}

func alwaysQuoted(text []byte) bool {
	return bytes.HasPrefix(text, []byte(`"`)) || bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text)
}

// appendID appends the text of an object_id.
func appendID(dst []byte, id bson.RawValue, quoted bool) []byte {
	start := len(dst)
	if raw.ClassOf(id.Type) == raw.String && (quoted || alwaysQuoted(raw.Text(id.Value))) {
		dst = appendExact(dst, id)
	} else {
		dst = appendNatural(dst, id)
	}
	if text := dst[start:]; len(text) > maxIDBytes {
		dst = fmt.Appendf(dst[:start], "%s…%x", strings.ToValidUTF8(string(text[:maxIDBytes/2]), ""), sha256.Sum256(text))
	}
	return dst
}

// appendNatural appends a value as people write it: hex, the string, digits or
// the UUID, and Extended JSON for other types.
func appendNatural(dst []byte, value bson.RawValue) []byte {
	switch value.Type {
	case bson.TypeObjectID:
		return appendObjectID(dst, value.Value)
	case bson.TypeString, bson.TypeSymbol:
		return append(dst, raw.Text(value.Value)...)
	case bson.TypeBinary:
		if subtype, payload := binaryParts(value.Value); subtype == bson.TypeBinaryUUID && len(payload) == 16 {
			return appendUUID(dst, payload, &standardUUID)
		}
	}
	return appendExact(dst, value)
}

// appendExact appends a text that two values share exactly when they are equal.
func appendExact(dst []byte, value bson.RawValue) []byte {
	w := jsonWriter{Values: Values{Mode: identity}}
	return w.value(dst, value)
}

var wrapperClasses = map[string]raw.Class{
	"$numberDouble": raw.Number, "$numberDecimal": raw.Number, "$binary": raw.Binary, "$date": raw.Date,
	"$timestamp": raw.Timestamp, "$regularExpression": raw.Regex, "$dbPointer": raw.DBPointer,
	"$code": raw.Code, "$minKey": raw.MinKey, "$maxKey": raw.MaxKey, "$undefined": raw.Null,
}

// imitates returns the class of the ids whose text could be this one, or Other.
func imitates(text []byte) raw.Class {
	switch {
	case len(text) == 0:
		return raw.Other
	case fitsPattern(text, "xxxxxxxxxxxxxxxxxxxxxxxx"):
		return raw.ObjectID
	case fitsPattern(text, uuidPattern):
		return raw.Binary
	case string(text) == "true" || string(text) == "false":
		return raw.Bool
	case string(text) == "null":
		return raw.Null
	case text[0] == '[' && text[len(text)-1] == ']':
		return raw.Array
	case text[0] == '{' && text[len(text)-1] == '}':
		name, _, _ := strings.Cut(strings.TrimPrefix(string(text), `{"`), `"`)
		class, wraps := wrapperClasses[name]
		if class == raw.Code && bytes.Contains(text, []byte(`","$scope":`)) {
			return raw.ScopedCode
		} else if wraps {
			return class
		}
		return raw.Object
	case isNumberText(text):
		return raw.Number
	}
	return raw.Other
}

const uuidPattern = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

// fitsPattern matches text against a pattern in which x is a lower-case hex digit.
func fitsPattern(text []byte, pattern string) bool {
	if len(text) != len(pattern) {
		return false
	}
	for i, c := range text {
		if isHex := (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); (pattern[i] == 'x' && !isHex) || (pattern[i] != 'x' && c != pattern[i]) {
			return false
		}
	}
	return true
}

func isNumberText(text []byte) bool {
	if len(text) > 32 || len(bytes.Trim(text, "0123456789+-.e")) > 0 {
		return false
	}
	if integer, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return strconv.FormatInt(integer, 10) == string(text)
	}
	double, err := strconv.ParseFloat(string(text), 64)
	return err == nil && bytes.Equal(appendExactNumber(nil, raw.KeyFor(double).Value()), text)
}

// AppendScanKey appends the replication key of a scanned document with this ObjectId.
func AppendScanKey(dst []byte, objectID []byte) []byte {
	dst, _ = appendSeconds(dst, int64(binary.BigEndian.Uint32(objectID))*1000)
	return appendObjectID(append(dst, "+00:00|"...), objectID)
}
