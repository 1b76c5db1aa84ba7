package record

import (
	"encoding/binary"
	"math/bits"
	"slices"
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

// needsEscape sets the high bit of each of eight bytes that JSON must escape.
// The first XOR puts the quote next to the control characters, so that one sum
// carries into that bit for all bytes but these; the second does so for the backslash.
func needsEscape(word uint64) uint64 {
	ascii := word &^ highs
	return highs &^ (word | ((ascii^2*ones)+0x5f*ones)&((ascii^'\\'*ones)+0x7f*ones))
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

const blockBytes = 64

// markEscapes returns a bit for each of the first eight bytes that JSON must escape.
func markEscapes(text []byte) uint64 {
	const gather = 0x0002040810204081 // moves the eight high bits into the top byte
	return needsEscape(binary.LittleEndian.Uint64(text)) * gather >> 56
}

// copyBlock copies in pieces that the compiler moves without a call.
func copyBlock(to, from *[blockBytes]byte) {
	type piece = [16]byte
	*(*piece)(to[0:]) = piece(from[0:])
	*(*piece)(to[16:]) = piece(from[16:])
	*(*piece)(to[32:]) = piece(from[32:])
	*(*piece)(to[48:]) = piece(from[48:])
}

// appendValid appends valid UTF-8 with its common escapes, and returns the rest,
// from a rare control character on. Escapes fall where no processor can predict
// them, so it marks those of a whole block first, and copies a block's length
// after each, of which the next copy overwrites what is too much.
func appendValid(dst, text []byte) (_, rest []byte) {
	for len(text) > 0 {
		size := min(len(text), blockBytes)
		var block *[2 * blockBytes]byte
		if len(text) >= len(block) {
			block = (*[2 * blockBytes]byte)(text)
		} else {
			block = new([2 * blockBytes]byte)
			copy(block[:], text)
		}
		marks := markEscapes(block[0:]) | markEscapes(block[8:])<<8 | markEscapes(block[16:])<<16 | markEscapes(block[24:])<<24 |
			markEscapes(block[32:])<<32 | markEscapes(block[40:])<<40 | markEscapes(block[48:])<<48 | markEscapes(block[56:])<<56

		dst = slices.Grow(dst, 3*blockBytes)
		out, written, read := (*[3 * blockBytes]byte)(dst[len(dst):cap(dst)]), 0, 0
		for marks &= 1<<size - 1; ; marks &= marks - 1 {
			copyBlock((*[blockBytes]byte)(out[written:]), (*[blockBytes]byte)(block[read:]))
			if marks == 0 {
				break
			}
			at := bits.TrailingZeros64(marks)
			letter := shortEscapes[block[at]]
			written += at - read
			if letter == 0 {
				return dst[:len(dst)+written], text[at:]
			}
			out[written], out[written+1] = '\\', letter
			written, read = written+2, at+1
		}
		dst, text = dst[:len(dst)+written+size-read], text[size:]
	}
	return dst, nil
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
		case !needsCare[c]:
			dst = append(dst, c)
		case shortEscapes[c] != 0:
			dst = append(dst, '\\', shortEscapes[c])
		case c == 0 && !w.KeepNUL && w.Mode < Canonical:
			w.replaced[replacedNUL]++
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
				w.replaced[replacedUTF8]++
				dst = append(dst, "\ufffd"...)
			}
		}
		text = text[size:]
	}
}
