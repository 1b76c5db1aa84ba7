package record

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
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
	dst, clean := appendClean(append(dst, '"'), text, true)
	if clean < len(text) {
		dst = w.escape(dst, text[clean:])
	}
	return append(dst, '"')
}

// appendClean appends the leading bytes that need no escape, eight at a time,
// and counts them. With asciiOnly it also stops at any other character.
func appendClean(dst, text []byte, asciiOnly bool) ([]byte, int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var others uint64
	if asciiOnly {
		others = highs
	}
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		dst = binary.LittleEndian.AppendUint64(dst, word)
		// Subtracting borrows into the high bit of the first ASCII byte that is
		// below a space, or that the XOR made zero.
		found := ((word-' '*ones)|((word^'"'*ones)-ones)|((word^'\\'*ones)-ones))&^word&highs | word&others
		if found != 0 {
			clean := bits.TrailingZeros64(found) / 8
			return dst[:len(dst)-8+clean], len(text) - len(rest) + clean
		}
	}
	for ; len(rest) > 0 && (!needsCare[rest[0]] || (!asciiOnly && rest[0] >= utf8.RuneSelf)); rest = rest[1:] {
		dst = append(dst, rest[0])
	}
	return dst, len(text) - len(rest)
}

func (w *jsonWriter) escape(dst, text []byte) []byte {
	suspect := !utf8.Valid(text)
	for {
		var clean int
		if dst, clean = appendClean(dst, text, suspect); clean == len(text) {
			return dst
		}
		text = text[clean:]
		c, size := text[0], 1
		switch {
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
