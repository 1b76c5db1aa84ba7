package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

func isFinite(number float64) bool { return number-number == 0 }

// appendInt works out the digits of a number below 100,000,000 side by side in one word.
func appendInt(dst []byte, number int64) []byte {
	if number < 0 || number >= 1e8 {
		return strconv.AppendInt(dst, number, 10)
	}
	fours := uint64(number)/1e4 | uint64(number)%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7f0000007f
	twos := hundreds | (fours-100*hundreds)<<16
	decades := twos * 103 >> 10 & 0x000f000f000f000f
	digits := decades | (twos-10*decades)<<8
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	return binary.LittleEndian.AppendUint64(dst, (digits+'0'*ones)>>(8*zeros))[:len(dst)+8-zeros]
}

// appendDouble appends the shortest text that round-trips and still reads as a double.
func appendDouble(dst []byte, number float64) []byte {
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return append(dst, "NaN"...)
	case math.IsInf(number, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(number, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e21 || (size < 1e-6 && size != 0):
		return strconv.AppendFloat(dst, number, 'e', -1, 64)
	}
	// Most stored doubles are amounts. Fifteen digits that round-trip are the shortest that do.
	if cents := int64(number*100 + 0.5); number > 0 && number < 1e13 && float64(cents)/100 == number {
		dst = append(appendInt(dst, cents/100), '.', tens(int(cents%100)))
		if cents%10 != 0 {
			dst = append(dst, units(int(cents%100)))
		}
		return dst
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, number, 'f', -1, 64); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendDecimal appends a Decimal128's exact digits. The driver's general
// conversion is slow, so amounts as people store them are written directly.
func appendDecimal(dst []byte, value bson.RawValue) []byte {
	const exponentBias, exponentShift = 6176, 49
	high, low := value.Decimal128().GetBytes()
	places := exponentBias - int(high>>exponentShift&0x3fff)
	if high&(1<<exponentShift-1) != 0 || places < 0 || places > 6 {
		return append(dst, value.Decimal128().String()...)
	}
	if high>>63 != 0 {
		dst = append(dst, '-')
	}
	digits := strconv.AppendUint(append(make([]byte, 0, 32), "000000"...), low, 10)
	point := len(digits) - places
	dst = append(dst, digits[min(point-1, 6):point]...)
	if places > 0 {
		dst = append(append(dst, '.'), digits[point:]...)
	}
	return dst
}

// appendExactNumber gives equal numbers one text, whatever their BSON types.
func appendExactNumber(dst []byte, value bson.RawValue) []byte {
	if raw.IsInteger(value) {
		return strconv.AppendInt(dst, value.AsInt64(), 10)
	}
	if double, ok := value.DoubleOK(); ok && isFinite(double) && double != math.Trunc(double) {
		return appendDouble(dst, double)
	}
	exact, special := raw.Exact(value)
	if exact == nil {
		return append(appendDouble(append(dst, `{"$numberDouble":"`...), special), `"}`...)
	}
	if exact.IsInt() && exact.Num().IsInt64() {
		return exact.Num().Append(dst, 10)
	}
	if double, isDouble := exact.Float64(); isDouble {
		return appendDouble(dst, double)
	}
	coefficient, exponent, _ := value.Decimal128().BigInt() // it is finite
	digits := strings.TrimRight(coefficient.String(), "0")
	exponent += len(coefficient.String()) - len(digits)
	text := digits + "E" + strconv.Itoa(exponent)
	if shortest, err := bson.ParseDecimal128(text); err == nil {
		text = shortest.String()
	}
	return append(append(append(dst, `{"$numberDecimal":"`...), text...), `"}`...)
}
