package record

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	simd "github.com/segmentio/asm/utf8"
)

const hexDigits = "0123456789abcdef"

// shortEscapes holds the letter after the backslash, where JSON has one.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}

// needsCare marks the bytes that are not plain ASCII in a JSON string.
var needsCare = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf
	}
	return table
}()

// text appends a JSON string.
func (w *jsonWriter) text(dst, text []byte) []byte {
	dst, clean := appendClean(append(dst, '"'), text)
	if clean < len(text) {
		dst = w.escape(dst, text[clean:])
	}
	return append(dst, '"')
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// needsEscape sets the high bit of the first of eight bytes that JSON must
// escape, and maybe of later ones. Subtracting borrows into that bit for an
// ASCII byte that is below a space, or that the XOR made zero.
func needsEscape(word uint64) uint64 {
	return ((word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) &^ word & highs
}

// appendClean appends the leading plain ASCII, eight bytes at a time, and counts it.
func appendClean(dst, text []byte) ([]byte, int) {
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		dst = binary.LittleEndian.AppendUint64(dst, word)
		if found := needsEscape(word) | word&highs; found != 0 {
			clean := bits.TrailingZeros64(found) / 8
			return dst[:len(dst)-8+clean], len(text) - len(rest) + clean
		}
	}
	for ; len(rest) > 0 && !needsCare[rest[0]]; rest = rest[1:] {
		dst = append(dst, rest[0])
	}
	return dst, len(text) - len(rest)
}

// appendValid appends valid UTF-8 with its common escapes, and returns the rest:
// from a rare control character on, or the last few bytes.
func appendValid(dst, text []byte) (_, rest []byte) {
	for len(text) >= 8 {
		word := binary.LittleEndian.Uint64(text)
		dst = binary.LittleEndian.AppendUint64(dst, word)
		found := needsEscape(word)
		if found == 0 {
			text = text[8:]
			continue
		}
		clean := bits.TrailingZeros64(found) / 8
		if dst, text = dst[:len(dst)-8+clean], text[clean:]; shortEscapes[text[0]] == 0 {
			break
		}
		dst, text = append(dst, '\\', shortEscapes[text[0]]), text[1:]
	}
	return dst, text
}

func (w *jsonWriter) escape(dst, text []byte) []byte {
	for valid := simd.Valid(text); ; {
		if valid {
			dst, text = appendValid(dst, text)
		}
		if len(text) == 0 {
			return dst
		}
		c, size := text[0], 1
		switch {
		case !needsCare[c] || (valid && c >= utf8.RuneSelf):
			dst = append(dst, c)
		case shortEscapes[c] != 0:
			dst = append(dst, '\\', shortEscapes[c])
		case c == 0 && !w.KeepNUL && w.Mode < Canonical:
			w.changes[ReplacedNUL]++
			dst = append(dst, "\u2400"...)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		default:
			if _, size = utf8.DecodeRune(text); size > 1 {
				dst = append(dst, text[:size]...)
			} else if w.Mode == identity {
				// A lone surrogate keeps the byte, and cannot be real text.
				dst = append(dst, '\\', 'u', 'd', 'c', hexDigits[c>>4], hexDigits[c&15])
			} else {
				w.changes[ReplacedUTF8]++
				dst = append(dst, "\ufffd"...)
			}
		}
		text = text[size:]
	}
}
