package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"tap-mongodb/singer"
)

// nullLength stands in place of a field's length for NULL.
const nullLength = math.MaxUint32

// appendField appends a value's length and binary form, as COPY and arrays take
// them. It reports false if the type cannot hold the value unchanged.
//
// The declared kind is what the SCHEMA says, which may not be what the column
// is. A string that is declared as text is never read as a number or a time.
func (t *sqlType) appendField(dst []byte, value singer.Value, declared kind) (_ []byte, fits bool) {
	if value.IsNull() {
		return binary.BigEndian.AppendUint32(dst, nullLength), true
	}
	start := len(dst)
	if dst = append(dst, 0, 0, 0, 0); t.array {
		dst, fits = t.appendArray(dst, value, declared)
	} else {
		dst, fits = t.appendScalar(dst, value, declared)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst, fits
}

func (t *sqlType) holds(value singer.Value, declared kind) bool {
	_, fits := t.appendField(nil, value, declared)
	return fits
}

func (t *sqlType) appendScalar(dst []byte, value singer.Value, declared kind) (_ []byte, fits bool) {
	switch t.kind {
	case kindText, kindOther:
		start := len(dst)
		dst = appendText(dst, value)
		return dst, t.size == 0 || utf8.RuneCount(dst[start:]) <= t.size
	case kindJSON:
		if t.oid == pgtype.JSONBOID {
			dst = append(dst, 1) // the version of the format
		}
		return appendJSON(dst, value), true
	}
	if value.IsString() && (declared == kindText || declared == kindJSON) {
		return dst, false
	}
	switch text := value.Text(); t.kind {
	case kindBoolean:
		if string(text) == "true" {
			return append(dst, 1), true
		}
		return append(dst, 0), string(text) == "false"
	case kindInteger:
		// A string such as "007" would lose its zeros.
		dst, fits = t.appendInteger(dst, text)
		return dst, fits && (!value.IsString() || len(text) == 1 || text[0] != '0')
	case kindNumeric:
		return t.appendNumeric(dst, text)
	case kindFloat:
		return t.appendFloat(dst, text)
	case kindUUID:
		id, err := uuid.ParseBytes(text)
		return append(dst, id[:]...), err == nil && value.IsString()
	case kindBytes:
		dst, fits = appendHex(dst, text)
	default:
		dst, fits = t.appendTime(dst, text)
	}
	return dst, fits && value.IsString()
}

var replacementCharacter = []byte(string(utf8.RuneError))

// appendText replaces NUL, which PostgreSQL cannot store.
func appendText(dst []byte, value singer.Value) []byte {
	start := len(dst)
	if dst = value.AppendText(dst); value.Escaped && bytes.IndexByte(dst[start:], 0) >= 0 {
		return append(dst[:start], bytes.ReplaceAll(dst[start:], []byte{0}, replacementCharacter)...)
	}
	return dst
}

// appendJSON copies JSON, but replaces NUL and halves of surrogate pairs, which
// jsonb refuses. Their escapes are as long as that of U+FFFD.
func appendJSON(dst []byte, value singer.Value) []byte {
	dst = append(dst, value.Raw...)
	for rest := dst[len(dst)-len(value.Raw):]; value.Escaped; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			break
		}
		character, length := singer.Unescape(rest[at:])
		if character == 0 || character == utf8.RuneError {
			copy(rest[at:], `\ufffd`)
		}
		rest = rest[at+length:]
	}
	return dst
}

func parseInteger(text []byte) (n int64, ok bool) {
	if len(text) == 0 || len(text) > 18 {
		return parseWholeDecimal(text)
	}
	for _, c := range text {
		if c-'0' > 9 {
			return parseWholeDecimal(text)
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}

func parseWholeDecimal(text []byte) (n int64, ok bool) {
	var buffer [32]byte
	d, isNumber := parseDecimal(text, buffer[:])
	n, ok = d.integer()
	return n, ok && isNumber
}

func (t *sqlType) appendInteger(dst, text []byte) (_ []byte, fits bool) {
	switch n, whole := parseInteger(text); t.size {
	case 2:
		return binary.BigEndian.AppendUint16(dst, uint16(n)), whole && n == int64(int16(n))
	case 4:
		return binary.BigEndian.AppendUint32(dst, uint32(n)), whole && n == int64(int32(n))
	default:
		return binary.BigEndian.AppendUint64(dst, uint64(n)), whole
	}
}

func (t *sqlType) appendNumeric(dst, text []byte) (_ []byte, fits bool) {
	var buffer [32]byte
	d, isNumber := parseDecimal(text, buffer[:])
	if !isNumber {
		sign, special := numericSpecials[string(text)]
		return appendNumericHeader(dst, 0, 0, sign, 0), special && (t.size == 0 || string(text) == "NaN")
	}
	if d.point > maxWholeDigits || d.scale > maxFractionDigits {
		return dst, false
	}
	return d.appendNumeric(dst), t.size == 0 || len(d.digits) == 0 || (d.fractionDigits() <= t.scale && d.point <= t.size-t.scale)
}

// appendFloat takes a number only if PostgreSQL would print the same one.
func (t *sqlType) appendFloat(dst, text []byte) (_ []byte, fits bool) {
	f, err := strconv.ParseFloat(string(text), 8*t.size)
	if given, isNumber := parseDecimal(text, nil); isNumber {
		printed, _ := parseDecimal(strconv.AppendFloat(nil, f, 'e', -1, 8*t.size), nil)
		fits = err == nil && given.equals(printed)
	} else {
		_, fits = numericSpecials[string(text)]
	}
	if t.size == 4 {
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f))), fits
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), fits
}

// microsInLastDigit is indexed by the scale of a time.
var microsInLastDigit = [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func (t *sqlType) appendTime(dst, text []byte) (_ []byte, fits bool) {
	var micros int64
	if t.kind == kindTime {
		micros, fits = parseTimeOfDay(text)
	} else {
		micros, fits = parseTimestamp(text)
	}
	if t.kind == kindDate {
		return binary.BigEndian.AppendUint32(dst, uint32(micros/microsPerDay)), fits && micros%microsPerDay == 0
	}
	return binary.BigEndian.AppendUint64(dst, uint64(micros)), fits && (t.scale == 6 || micros%microsInLastDigit[t.scale] == 0)
}

func appendHex(dst, text []byte) (_ []byte, fits bool) {
	if bytes.HasPrefix(text, []byte(`\x`)) || bytes.HasPrefix(text, []byte("0x")) {
		text = text[2:]
	}
	if len(text)%2 == 1 {
		text = append([]byte{'0'}, text...)
	}
	dst, err := hex.AppendDecode(dst, text)
	return dst, err == nil
}

// appendArray appends an array in its text form.
func (t *sqlType) appendArray(dst []byte, value singer.Value, declared kind) (_ []byte, fits bool) {
	if value.Type() != "array" {
		return dst, false
	}
	dst = append(dst, '{')
	start := len(dst)
	var text []byte
	for element := range value.Elements {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if element.IsNull() && t.kind != kindJSON {
			dst = append(dst, "NULL"...)
			continue
		}
		if text, fits = t.appendScalar(text[:0], element, declared); !fits {
			return dst, false
		}
		dst = appendQuotedElement(dst, t.appendElementText(text[:0], element))
	}
	return append(dst, '}'), true
}

func (t *sqlType) appendElementText(dst []byte, element singer.Value) []byte {
	switch t.kind {
	case kindJSON:
		return appendJSON(dst, element)
	case kindInteger:
		n, _ := parseInteger(element.Text())
		return strconv.AppendInt(dst, n, 10)
	}
	return appendText(dst, element)
}

func appendQuotedElement(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
