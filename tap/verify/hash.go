package verify

import (
	"bytes"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"tap-mongodb/singer"
)

// Each sort of value starts its hash from a number of its own. Null is 0.
const (
	falseHash = 0x9e3779b97f4a7c15 + iota
	trueHash
	numberSeed
	arraySeed
	objectSeed
)

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0xa0761d6478bd642f, bits.RotateLeft64(b, 29)^0xe7037ed1a0b428db)
	return high ^ low
}

// hasher gives two JSON values one hash if jsonb takes them for equal: whatever
// their order of keys, spaces, escapes and ways of writing a number. The JSON must be valid.
type hasher struct {
	members []hashedMember // of the objects that are open
	scratch []byte
}

type hashedMember struct{ name, value uint64 }

func skipSpace(text []byte, i int) int {
	for text[i] <= ' ' {
		i++
	}
	return i
}

// value returns the hash of the value that starts at i or after spaces, and where it ends.
func (h *hasher) value(text []byte, i int) (hash uint64, end int) {
	switch i = skipSpace(text, i); text[i] {
	case '"':
		content, end := h.unquote(text, i)
		return xxhash.Sum64(content), end
	case '{':
		return h.object(text, i)
	case '[':
		for hash, i = arraySeed, skipSpace(text, i+1); text[i] != ']'; {
			element, end := h.value(text, i)
			hash, i = mix(hash, element), afterComma(text, end)
		}
		return hash, i + 1
	case 't':
		return trueHash, i + len("true")
	case 'f':
		return falseHash, i + len("false")
	case 'n':
		return 0, i + len("null")
	}
	for end = i; end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != ']' && text[end] != '}'; {
		end++
	}
	return h.number(text[i:end]), end
}

func afterComma(text []byte, i int) int {
	if i = skipSpace(text, i); text[i] == ',' {
		return skipSpace(text, i+1)
	}
	return i
}

// object adds up its members. Of two with one name, jsonb keeps the last.
func (h *hasher) object(text []byte, i int) (hash uint64, end int) {
	first := len(h.members)
	var seen [4]uint64 // a bit for each name's last byte of hash
	for hash, i = objectSeed, skipSpace(text, i+1); text[i] != '}'; i = afterComma(text, end) {
		var m hashedMember
		m.name, end = h.value(text, i)
		m.value, end = h.value(text, skipSpace(text, end)+1)
		word, bit := &seen[m.name>>6&3], uint64(1)<<(m.name&63)
		// Past some thousand members the search would cost too much, and a repeated name shows as a difference.
		for at := len(h.members) - 1; *word&bit != 0 && at >= first && len(h.members)-first < 1000; at-- {
			if h.members[at].name == m.name {
				hash -= mix(m.name, h.members[at].value)
				break
			}
		}
		*word, h.members, hash = *word|bit, append(h.members, m), hash+mix(m.name, m.value)
	}
	h.members = h.members[:first]
	return mix(objectSeed, hash), i + 1
}

// unquote returns the content of the string at i, good until the next call. NUL
// becomes U+FFFD, which is all that a loader can make of it.
func (h *hasher) unquote(text []byte, i int) (content []byte, end int) {
	end = i + 1 + bytes.IndexByte(text[i+1:], '"')
	if bytes.IndexByte(text[i:end], '\\') < 0 {
		return text[i+1 : end], end + 1
	}
	for end = i + 1; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	if h.scratch = (singer.Value{Raw: text[i : end+1], Escaped: true}).AppendText(h.scratch[:0]); bytes.IndexByte(h.scratch, 0) >= 0 {
		h.scratch = bytes.ReplaceAll(h.scratch, []byte{0}, []byte(string(utf8.RuneError)))
	}
	return h.scratch, end + 1
}

// number hashes the sign, the significant digits and the power of ten.
func (h *hasher) number(text []byte) uint64 {
	hash, exponent, zeros := uint64(numberSeed), 0, 0
	var digits uint64
	isFraction, isZero := false, true
	for i, c := range text {
		if c|0x20 == 'e' {
			written, _ := strconv.Atoi(string(text[i+1:])) // it is valid
			exponent += written
			break
		}
		switch c {
		case '-':
			hash++
		case '.':
			isFraction = true
		case '0':
			zeros++
		default:
			if isZero {
				zeros, isZero = 0, false
			}
			if digits >= 1<<48 {
				hash, digits = mix(hash, digits), 0
			}
			if zeros > 0 {
				hash, digits, zeros = mix(mix(hash, digits), uint64(zeros)), 0, 0
			}
			digits = digits*10 + uint64(c-'0')
		}
		if isFraction && c != '.' {
			exponent--
		}
	}
	if isZero {
		return numberSeed
	}
	return mix(mix(hash, digits), uint64(exponent+zeros))
}
