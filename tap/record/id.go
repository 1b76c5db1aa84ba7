package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// maxIDBytes keeps an object_id under the 2.7 kB that Postgres can index.
const maxIDBytes = 2000

// ErrIDClash means that strings which were written plainly now need quotes.
var ErrIDClash = errors.New("the collection now holds ids of a type that some of its string ids read like")

// IDs writes a stream's object_ids. A string that reads like an id of another
// class is quoted only if the collection holds that class. Each such decision
// is made once, when first needed, and kept in the bookmark.
type IDs struct {
	holds  func(raw.Class) (bool, error)
	mutex  sync.Mutex
	quoted atomic.Uint32
	plain  atomic.Uint32
}

// NewIDs continues from earlier decisions. It calls holds to make new ones.
func NewIDs(quoted, plain raw.ClassSet, holds func(raw.Class) (bool, error)) *IDs {
	ids := &IDs{holds: holds}
	ids.quoted.Store(uint32(quoted))
	ids.plain.Store(uint32(plain))
	return ids
}

// Decisions returns the classes whose lookalikes are quoted, and those whose are not.
func (ids *IDs) Decisions() (quoted, plain raw.ClassSet) {
	return raw.ClassSet(ids.quoted.Load()), raw.ClassSet(ids.plain.Load())
}

// append appends the object_id's text. After ErrIDClash, the decisions have the
// clashing class as both quoted and plain.
func (ids *IDs) append(dst []byte, id bson.RawValue) ([]byte, error) {
	class, start := raw.ClassOf(id.Type), len(dst)
	if _, plain := ids.Decisions(); plain.Has(class) {
		ids.quoted.Or(uint32(raw.ClassSet(0).With(class)))
		return dst, ErrIDClash
	}
	dst = appendNatural(dst, id)
	if class == raw.String {
		quote, err := ids.quotes(raw.Text(id.Value))
		if err != nil {
			return dst, err
		}
		if quote {
			dst = appendExact(dst[:start], id)
		}
	}
	if text := dst[start:]; len(text) > maxIDBytes {
		dst = fmt.Appendf(dst[:start], "%s…%x", strings.ToValidUTF8(string(text[:maxIDBytes/2]), ""), sha256.Sum256(text))
	}
	return dst, nil
}

func (ids *IDs) quotes(text []byte) (bool, error) {
	if bytes.HasPrefix(text, []byte(`"`)) || bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text) {
		return true, nil
	}
	class := imitates(text)
	if class == raw.Other {
		return false, nil
	}
	ids.mutex.Lock()
	defer ids.mutex.Unlock()
	if quoted, plain := ids.Decisions(); quoted.Has(class) || plain.Has(class) {
		return quoted.Has(class), nil
	}
	held, err := ids.holds(class)
	if bit := uint32(raw.ClassSet(0).With(class)); held {
		ids.quoted.Or(bit)
	} else if err == nil {
		ids.plain.Or(bit)
	}
	return held, err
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
	case hasShape(text, "xxxxxxxxxxxxxxxxxxxxxxxx"):
		return raw.ObjectID
	case hasShape(text, uuidShape):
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

const uuidShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

// hasShape matches text against a pattern in which x is a lower-case hex digit.
func hasShape(text []byte, shape string) bool {
	if len(text) != len(shape) {
		return false
	}
	for i, c := range text {
		if isHex := (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); (shape[i] == 'x' && !isHex) || (shape[i] != 'x' && c != shape[i]) {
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
