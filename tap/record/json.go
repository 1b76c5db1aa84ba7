package record

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Mode is the form of JSON in which BSON values are written.
type Mode uint8

// The modes of the json_mode setting, and the one behind object_id.
const (
	Plain Mode = iota
	Relaxed
	Canonical
	// identity is Relaxed, changed so that two values have the same text
	// exactly when the server finds them equal.
	identity
)

// maxDepth is well above the 200 levels that a server stores.
const maxDepth = 1000

var errTooDeep = errors.New("it is nested deeper than the limit of 1,000 levels")

// Values says how BSON values are written.
type Values struct {
	Mode    Mode
	Dates   Dates
	KeepNUL bool
	// LegacyUUID is the byte order of binary subtype 3, or nil to write it as base64.
	LegacyUUID *[16]byte
}

// LegacyUUIDOrder returns Values.LegacyUUID for a uuidRepresentation in lower case.
func LegacyUUIDOrder(representation string) *[16]byte {
	return map[string]*[16]byte{
		"standard":     &standardUUID,
		"pythonlegacy": &standardUUID,
		"javalegacy":   {7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8},
		"csharplegacy": {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15},
	}[representation]
}

var standardUUID = [16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

// jsonWriter turns BSON into JSON in one walk over the bytes.
type jsonWriter struct {
	Values
	replaced [replacementKinds]int
	depth    int
}

// container writes the document or array at the start of data. This is the hot
// loop. Names and strings end in a NUL, so the scan that copies them also finds
// their end, and data may run on past the document to spare it a byte-wise tail.
func (w *jsonWriter) container(dst, data []byte, isArray bool) []byte {
	if w.depth++; w.depth > maxDepth {
		panic(errTooDeep)
	}
	start := len(dst)
	for at, end := 4, raw.Length(data)-1; at < end; {
		kind, name, field := bson.Type(data[at]), data[at+1:], len(dst)
		size := 0
		if isArray {
			for dst = append(dst, ','); name[size] != 0; {
				size++
			}
		} else if dst, size = appendClean(append(dst, ',', '"'), name); name[size] == 0 {
			dst = append(dst, '"', ':')
		} else {
			size = bytes.IndexByte(name, 0)
			dst = append(w.text(dst[:field+1], name[:size]), ':')
		}
		at += size + 2
		switch value := data[at:]; kind {
		case bson.TypeString:
			var clean int
			size = 4 + raw.Length(value)
			if dst, clean = appendClean(append(dst, '"'), value[4:]); 4+clean != size-1 {
				dst = w.escape(dst, value[4+clean:size-1])
			}
			dst = append(dst, '"')
		case bson.TypeEmbeddedDocument, bson.TypeArray:
			size, dst = raw.Length(value), w.container(dst, value, kind == bson.TypeArray)
		case bson.TypeDouble, bson.TypeDateTime, bson.TypeInt64, bson.TypeInt32:
			if size = 8; kind == bson.TypeInt32 {
				size = 4
			}
			if w.Mode == Plain {
				dst = w.plain(dst, bson.RawValue{Type: kind, Value: value[:size]})
			} else {
				dst = w.extended(dst, bson.RawValue{Type: kind, Value: value[:size]})
			}
		default:
			size = raw.Size(kind, value)
			dst = w.value(dst, bson.RawValue{Type: kind, Value: value[:size]})
		}
		at += size
	}
	w.depth--

	if len(dst) == start {
		dst = append(dst, ',')
	}
	if isArray {
		dst[start] = '[' // in place of the first comma
		return append(dst, ']')
	}
	dst[start] = '{'
	return append(dst, '}')
}

func (w *jsonWriter) value(dst []byte, value bson.RawValue) []byte {
	data := value.Value
	switch value.Type {
	case bson.TypeString:
		return w.text(dst, raw.Text(data))
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		return w.container(dst, data, value.Type == bson.TypeArray)
	case bson.TypeBoolean:
		return strconv.AppendBool(dst, data[0] != 0)
	case bson.TypeNull:
		return append(dst, "null"...)
	}
	if w.Mode == Plain {
		return w.plain(dst, value)
	}
	return w.extended(dst, value)
}

func (w *jsonWriter) plain(dst []byte, value bson.RawValue) []byte {
	data := value.Value
	switch value.Type {
	case bson.TypeInt32:
		return appendInt(dst, int64(int32(binary.LittleEndian.Uint32(data))))
	case bson.TypeInt64:
		return appendInt(dst, int64(binary.LittleEndian.Uint64(data)))
	case bson.TypeDouble:
		number := math.Float64frombits(binary.LittleEndian.Uint64(data))
		if isFinite(number) {
			return appendDouble(dst, number)
		}
		return append(appendDouble(append(dst, '"'), number), '"')
	case bson.TypeDateTime:
		return w.date(dst, int64(binary.LittleEndian.Uint64(data)))
	case bson.TypeObjectID:
		return append(appendObjectID(append(dst, '"'), data), '"')
	case bson.TypeDecimal128:
		return append(appendDecimal(append(dst, '"'), value), '"')
	case bson.TypeJavaScript, bson.TypeSymbol:
		return w.text(dst, raw.Text(data))
	case bson.TypeUndefined:
		return append(dst, "null"...)
	case bson.TypeBinary:
		dst = append(dst, '"')
		switch subtype, payload := binaryParts(data); {
		case len(payload) == 16 && subtype == bson.TypeBinaryUUID:
			dst = appendUUID(dst, payload, &standardUUID)
		case len(payload) == 16 && subtype == bson.TypeBinaryUUIDOld && w.LegacyUUID != nil:
			dst = appendUUID(dst, payload, w.LegacyUUID)
		default:
			dst = base64.StdEncoding.AppendEncode(dst, payload)
		}
		return append(dst, '"')
	}
	w.Mode = Relaxed
	dst = w.extended(dst, value)
	w.Mode = Plain
	return dst
}

// extended writes the types that Extended JSON v2 wraps.
func (w *jsonWriter) extended(dst []byte, value bson.RawValue) []byte {
	data := value.Value
	if w.Mode == identity && raw.ClassOf(value.Type) == raw.Number {
		return appendExactNumber(dst, value)
	}
	switch value.Type {
	case bson.TypeInt32, bson.TypeInt64:
		if w.Mode != Canonical {
			return w.plain(dst, value)
		}
		if value.Type == bson.TypeInt32 {
			return append(w.plain(append(dst, `{"$numberInt":"`...), value), `"}`...)
		}
		return append(w.plain(append(dst, `{"$numberLong":"`...), value), `"}`...)
	case bson.TypeDouble:
		number := math.Float64frombits(binary.LittleEndian.Uint64(data))
		if w.Mode != Canonical && isFinite(number) {
			return appendDouble(dst, number)
		}
		return append(appendDouble(append(dst, `{"$numberDouble":"`...), number), `"}`...)
	case bson.TypeDecimal128:
		dst = w.plain(append(dst, `{"$numberDecimal":`...), value)
	case bson.TypeObjectID:
		dst = w.plain(append(dst, `{"$oid":`...), value)
	case bson.TypeDateTime:
		dst = w.extendedDate(append(dst, `{"$date":`...), int64(binary.LittleEndian.Uint64(data)))
	case bson.TypeBinary:
		subtype, payload := binaryParts(data)
		dst = base64.StdEncoding.AppendEncode(append(dst, `{"$binary":{"base64":"`...), payload)
		dst = append(hex.AppendEncode(append(dst, `","subType":"`...), []byte{subtype}), `"}`...)
	case bson.TypeTimestamp:
		seconds, increment := value.Timestamp()
		dst = strconv.AppendUint(append(dst, `{"$timestamp":{"t":`...), uint64(seconds), 10)
		dst = append(strconv.AppendUint(append(dst, `,"i":`...), uint64(increment), 10), '}')
	case bson.TypeRegex:
		pattern, options := value.Regex()
		dst = w.text(append(dst, `{"$regularExpression":{"pattern":`...), []byte(pattern))
		dst = append(w.text(append(dst, `,"options":`...), slices.Sorted(slices.Values([]byte(options)))), '}')
	case bson.TypeDBPointer:
		dst = w.text(append(dst, `{"$dbPointer":{"$ref":`...), raw.Text(data))
		dst = append(hex.AppendEncode(append(dst, `,"$id":{"$oid":"`...), data[len(data)-12:]), `"}}`...)
	case bson.TypeSymbol:
		if w.Mode == identity {
			return w.text(dst, raw.Text(data))
		}
		dst = w.text(append(dst, `{"$symbol":`...), raw.Text(data))
	case bson.TypeJavaScript:
		dst = w.text(append(dst, `{"$code":`...), raw.Text(data))
	case bson.TypeCodeWithScope:
		dst = w.text(append(dst, `{"$code":`...), raw.Text(data[4:]))
		dst = w.container(append(dst, `,"$scope":`...), data[8+raw.Length(data[4:]):], false)
	case bson.TypeUndefined:
		dst = append(dst, `{"$undefined":true`...)
	case bson.TypeMinKey:
		dst = append(dst, `{"$minKey":1`...)
	case bson.TypeMaxKey:
		dst = append(dst, `{"$maxKey":1`...)
	default:
		panic(errors.New("it holds an unknown BSON type"))
	}
	return append(dst, '}')
}

func binaryParts(data []byte) (subtype byte, payload []byte) {
	subtype, payload = data[4], data[5:]
	// The old binary subtype repeats its length.
	if subtype == bson.TypeBinaryBinaryOld && len(payload) >= 4 && raw.Length(payload) == len(payload)-4 {
		payload = payload[4:]
	}
	return subtype, payload
}

// appendObjectID writes hex four bytes at a time, since each record has several.
func appendObjectID(dst, id []byte) []byte {
	for i := 0; i < 12; i += 4 {
		nibbles := uint64(binary.BigEndian.Uint32(id[i:]))
		nibbles = (nibbles | nibbles<<16) & 0x0000ffff0000ffff
		nibbles = (nibbles | nibbles<<8) & 0x00ff00ff00ff00ff
		nibbles = (nibbles | nibbles<<4) & (0x0f * ones)
		letters := (nibbles + 6*ones) >> 4 & ones
		dst = binary.BigEndian.AppendUint64(dst, nibbles+'0'*ones+letters*('a'-'0'-10))
	}
	return dst
}

func appendUUID(dst, payload []byte, order *[16]byte) []byte {
	for i, from := range order {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = append(dst, hexDigits[payload[from]>>4], hexDigits[payload[from]&15])
	}
	return dst
}
