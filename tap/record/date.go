package record

import (
	"fmt"
	"strconv"
	"time"

	"tap-mongodb/tap/table"
)

// Dates is what plain JSON does with a date outside the years 1 to 9999.
type Dates string

// The values of the datetime_conversion setting.
const (
	DatesAuto         Dates = "datetime_auto"
	DatesClamp        Dates = "datetime_clamp"
	DatesStrict       Dates = "datetime"
	DatesMilliseconds Dates = "datetime_ms"
)

func (w *jsonWriter) date(dst []byte, milliseconds int64) []byte {
	if w.Dates == DatesMilliseconds {
		return strconv.AppendInt(dst, milliseconds, 10)
	}
	if nearest := min(max(milliseconds, table.FirstDate), table.LastDate); nearest != milliseconds &&
		(w.Dates == DatesClamp || w.Dates == DatesStrict) {
		w.replaced[farDate]++
		milliseconds = nearest
	}
	return appendDate(dst, milliseconds)
}

// appendDate appends a JSON string as Python's isoformat writes it.
func appendDate(dst []byte, milliseconds int64) []byte {
	dst, fraction := appendSeconds(append(dst, '"'), milliseconds)
	if fraction {
		dst = append(dst, "000"...)
	}
	return append(dst, `+00:00"`...)
}

func (w *jsonWriter) extendedDate(dst []byte, milliseconds int64) []byte {
	if w.Mode == Canonical || milliseconds < 0 || milliseconds > table.LastDate {
		return append(strconv.AppendInt(append(dst, `{"$numberLong":"`...), milliseconds, 10), `"}`...)
	}
	dst, _ = appendSeconds(append(dst, '"'), milliseconds)
	return append(dst, `Z"`...)
}

// appendSeconds appends a date and time, and its milliseconds if it has any.
func appendSeconds(dst []byte, milliseconds int64) (_ []byte, fraction bool) {
	moment := time.UnixMilli(milliseconds).UTC()
	year, month, day := moment.Date()
	hour, minute, second := moment.Clock()
	if year < 1 || year > 9999 {
		dst = fmt.Appendf(dst, "%+07d", year)
	} else {
		dst = append(dst, tens(year/100), units(year/100), tens(year%100), units(year))
	}
	dst = append(dst, '-', tens(int(month)), units(int(month)), '-', tens(day), units(day),
		'T', tens(hour), units(hour), ':', tens(minute), units(minute), ':', tens(second), units(second))
	rest := moment.Nanosecond() / 1e6
	if rest != 0 {
		dst = append(dst, '.', units(rest/100), tens(rest%100), units(rest))
	}
	return dst, rest != 0
}

func tens(n int) byte  { return '0' + byte(uint(n)/10) }
func units(n int) byte { return '0' + byte(uint(n)%10) }
