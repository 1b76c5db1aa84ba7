package singer

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// maxNesting bounds the scanner's recursion.
const maxNesting = 10_000

// scanner checks the syntax of JSON and finds its values, in one pass and with
// no copies. Each method takes the offset where something starts, and returns
// the offset after it, or broken.
type scanner struct {
	text []byte
	// escaped is set once a string has had a backslash.
	escaped bool
}

const broken = -1

// at returns 0, which starts no token, past the end.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) skipSpace(i int) int {
	for c := s.at(i); c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n'); c = s.at(i) {
		i++
	}
	return i
}

// take returns the value at i.
func (s *scanner) take(i int) (value Value, end int) {
	s.escaped = false
	if end = s.skipValue(i, 0); end == broken {
		return Value{}, broken
	}
	return Value{s.text[i:end], s.escaped}, end
}

// members calls visit with each name of an object, and the offset of its value.
// Visit returns the offset after that value.
func (s *scanner) members(i int, visit func(name []byte, i int) int) int {
	if s.at(i) != '{' {
		return broken
	}
	if i = s.skipSpace(i + 1); s.at(i) == '}' {
		return i + 1
	}
	for s.at(i) == '"' {
		s.escaped = false
		end := s.skipString(i)
		if end == broken {
			break
		}
		name := s.text[i+1 : end-1]
		if s.escaped {
			name = Value{s.text[i:end], true}.AppendText(nil)
		}
		if i = s.skipSpace(end); s.at(i) != ':' {
			break
		}
		if i = s.skipSpace(visit(name, s.skipSpace(i+1))); s.at(i) == '}' {
			return i + 1
		} else if s.at(i) != ',' {
			break
		}
		i = s.skipSpace(i + 1)
	}
	return broken
}

// fields appends the members of an object.
func (s *scanner) fields(fields []Field, i int) (_ []Field, end int) {
	end = s.members(i, func(name []byte, i int) int {
		value, end := s.take(i)
		fields = append(fields, Field{name, value})
		return end
	})
	return fields, end
}

func (s *scanner) skipValue(i, depth int) int {
	switch s.at(i) {
	case '"':
		return s.skipString(i)
	case '{':
		return s.skipContainer(i, depth, '}')
	case '[':
		return s.skipContainer(i, depth, ']')
	case 't':
		return s.skipWord(i, "true")
	case 'f':
		return s.skipWord(i, "false")
	case 'n':
		return s.skipWord(i, "null")
	case 'N': // Python writes NaN and Infinity bare.
		return s.skipWord(i, "NaN")
	}
	return s.skipNumber(i)
}

func (s *scanner) skipContainer(i, depth int, closer byte) int {
	if i = s.skipSpace(i + 1); s.at(i) == closer {
		return i + 1
	}
	for depth < maxNesting {
		if closer == '}' {
			if s.at(i) != '"' {
				break
			}
			if i = s.skipSpace(s.skipString(i)); s.at(i) != ':' {
				break
			}
			i = s.skipSpace(i + 1)
		}
		if i = s.skipSpace(s.skipValue(i, depth+1)); s.at(i) == closer {
			return i + 1
		} else if s.at(i) != ',' {
			break
		}
		i = s.skipSpace(i + 1)
	}
	return broken
}

func (s *scanner) skipWord(i int, word string) int {
	if bytes.HasPrefix(s.text[i:], []byte(word)) {
		return i + len(word)
	}
	return broken
}

func (s *scanner) skipNumber(i int) int {
	if s.at(i) == '-' {
		i++
	}
	switch s.at(i) {
	case 'I':
		return s.skipWord(i, "Infinity")
	case '0':
		i++
	default:
		i = s.skipDigits(i)
	}
	if s.at(i) == '.' {
		i = s.skipDigits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		if i++; s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.skipDigits(i)
	}
	return i
}

func (s *scanner) skipDigits(start int) int {
	i := start
	for s.at(i)-'0' <= 9 {
		i++
	}
	if i == start {
		return broken
	}
	return i
}

func (s *scanner) skipString(i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	text := s.text
	for i++; i < len(text); {
		if i+8 <= len(text) {
			// This finds the first quote, backslash or control character among eight bytes.
			word := binary.LittleEndian.Uint64(text[i:])
			quotes, backslashes := word^(ones*'"'), word^(ones*'\\')
			found := (quotes - ones) | (backslashes - ones) | (word - ones*' ')
			if found &= ^word & highBits; found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1
		case c < ' ':
			return broken
		case c != '\\':
			i++
		case unescaped[s.at(i+1)] != 0:
			s.escaped, i = true, i+2
		case codeUnit(text[i:]) >= 0:
			s.escaped, i = true, i+6
		default:
			return broken
		}
	}
	return broken
}
