package postgres

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// The most digits that a numeric has before and after its point.
const (
	maxWholeDigits    = 131072
	maxFractionDigits = 16383
)

// decimal is the number 0.digits × 10^point.
type decimal struct {
	negative bool
	// digits has no zero at either end, and is empty for zero.
	digits []byte
	point  int
	// scale is how many digits after the point were written.
	scale int
}

// parseDecimal reads a number like -1.50e3. The digits are put in the buffer, if they fit.
func parseDecimal(text, buffer []byte) (d decimal, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	digits, whole, exponent := buffer[:0], -1, 0
scan:
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			digits = append(digits, c)
		case c == '.' && whole < 0:
			whole = i
		case c|0x20 == 'e':
			parsed, err := strconv.ParseInt(string(text[i+1:]), 10, 30)
			if err != nil {
				return d, false
			}
			exponent = int(parsed)
			break scan
		default:
			return d, false
		}
	}
	if whole < 0 {
		whole = len(digits)
	}
	significant := bytes.TrimLeft(digits, "0")
	d.scale, d.point = max(0, len(digits)-whole-exponent), whole+exponent-(len(digits)-len(significant))
	if d.digits = bytes.TrimRight(significant, "0"); len(d.digits) == 0 {
		d.negative, d.point = false, 0
	}
	return d, len(digits) > 0
}

func (d decimal) fractionDigits() int { return len(d.digits) - d.point }

func (d decimal) equals(other decimal) bool {
	return d.negative == other.negative && d.point == other.point && bytes.Equal(d.digits, other.digits)
}

// digit returns the digit at an index, where those outside digits are 0.
func (d decimal) digit(index int) uint64 {
	if uint(index) < uint(len(d.digits)) {
		return uint64(d.digits[index] - '0')
	}
	return 0
}

// integer returns the number if it is whole and within int64.
func (d decimal) integer() (n int64, ok bool) {
	if d.fractionDigits() > 0 || d.point > 19 {
		return 0, false
	}
	var magnitude uint64
	for i := range d.point {
		magnitude = magnitude*10 + d.digit(i)
	}
	if d.negative {
		return -int64(magnitude), magnitude <= 1<<63
	}
	return int64(magnitude), magnitude < 1<<63
}

// The binary form of a numeric starts with four numbers of 16 bits: the count of
// its digits in base 10,000, the weight of the first, the sign, and the scale.
const numericScaleOffset = 6

var numericSpecials = map[string]uint16{"NaN": 0xc000, "Infinity": 0xd000, "-Infinity": 0xf000}

func appendNumericHeader(dst []byte, count, weight int, sign uint16, scale int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(count)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
}

// appendNumeric gives equal numbers the same bytes, but for the scale.
func (d decimal) appendNumeric(dst []byte) []byte {
	if len(d.digits) == 0 {
		return appendNumericHeader(dst, 0, 0, 0, d.scale)
	}
	var sign uint16
	if d.negative {
		sign = 0x4000
	}
	weight := (d.point - 1) >> 2
	first := d.point - 4*(weight+1)
	dst = appendNumericHeader(dst, (len(d.digits)-first+3)/4, weight, sign, d.scale)
	for i := first; i < len(d.digits); i += 4 {
		dst = binary.BigEndian.AppendUint16(dst, uint16(d.digit(i)*1000+d.digit(i+1)*100+d.digit(i+2)*10+d.digit(i+3)))
	}
	return dst
}
