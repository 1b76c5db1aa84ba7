package postgres

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

func value(text string) singer.Value {
	return singer.Value{Raw: []byte(text), Escaped: strings.Contains(text, `\`)}
}

// decode has pgx read back what a type encodes, and reports whether the value fits.
func decode(t *testing.T, column sqlType, text string, into any) bool {
	field, fits := column.appendField(nil, value(text), column.kind)
	if fits {
		Check(t, pgtype.NewMap().Scan(column.oid, pgtype.BinaryFormatCode, field[4:], into))
	}
	return fits
}

func TestANumberFitsOnlyWhereItStaysTheSame(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	digits := func() (text string) {
		for range 1 + r.IntN(1+r.IntN(22)) {
			text += string("0000123456789"[r.IntN(13)])
		}
		return text
	}
	numbers := []string{"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809", "32768", "-32768", "0e99"}
	for range 5000 {
		numbers = append(numbers, []string{"", "-"}[r.IntN(2)]+digits()+[]string{"", "." + digits()}[r.IntN(2)]+[]string{"", fmt.Sprint("e", r.IntN(41)-20)}[r.IntN(2)])
	}
	for _, text := range numbers {
		want, _ := new(big.Rat).SetString(text)
		var numeric pgtype.Numeric
		Equal(t, true, decode(t, numericType, text, &numeric))
		got, _ := new(big.Rat).SetString(fmt.Sprint(numeric.Int, "e", numeric.Exp))
		Equal(t, want.String(), got.String())

		for _, integer := range []sqlType{smallintType, integerType, bigintType} {
			var n int64
			shift := 64 - 8*integer.size
			fits := want.IsInt() && want.Num().IsInt64() && want.Num().Int64()<<shift>>shift == want.Num().Int64()
			if Equal(t, fits, decode(t, integer, text, &n)); fits {
				Equal(t, want.Num().Int64(), n)
			}
		}
		cents := new(big.Rat).Mul(want, big.NewRat(100, 1))
		Equal(t, cents.IsInt() && cents.Num().CmpAbs(big.NewInt(1e6)) < 0, decode(t, limitedNumeric(6, 2), text, &numeric))
	}
	for _, text := range []string{`""`, `"-"`, `"1e"`, `"1.2.3"`, `true`, `1e131072`, `1e-16384`, `1e99999999999`} {
		Equal(t, false, numericType.holds(value(text), kindNumeric))
	}
}

func TestTimesAreReadAsTheSameInstant(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	layouts := []string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000-0700", "20060102T150405,000000-07:00", "2006-01-02T15:04:05.000000 Z07:00"}
	for range 3000 {
		want := time.Unix(r.Int64N(3e11)-6e10, r.Int64N(1e9)).In(time.FixedZone("", 900*(r.IntN(97)-48)))
		var got time.Time
		text := want.Format(layouts[r.IntN(len(layouts))])
		Equal(t, true, decode(t, timestampType, `"`+text+`"`, &got))
		Equal(t, want.UnixMicro(), got.UnixMicro())
	}
	for _, text := range []string{"", "2023-02-29", "2024-13-01", "2024-0101", "2024-01-01T24:00", "2024-01-01T", "2024-01-01T10:00:00.", "2024-01-01T10:00:00Z!", "01/02/2024", "-9999-01-01", "+999999-01-01"} {
		Equal(t, false, timestampType.holds(value(`"`+text+`"`), kindTimestamp))
	}
	micros, ok := parseTimeOfDay([]byte("01:00:00+02:00"))
	Equal(t, []any{(23 * time.Hour).Microseconds(), true}, []any{micros, ok})
}

// Widening ends only because the last choice takes anything.
func TestEveryTypeHasAWiderOneForEveryValue(t *testing.T) {
	for _, known := range knownTypes {
		for _, current := range []sqlType{known, arrayOf(known)} {
			for _, text := range []string{`1`, `1e999999`, `"a"`, `true`, `{}`, `[1,"a",null,[]]`, `NaN`} {
				wider, _ := widening(current, value(text), kindText)
				Equal(t, true, wider.holds(value(text), kindText))
			}
		}
	}
}
