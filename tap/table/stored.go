package table

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"tap-mongodb/singer"
)

// Observed is what one column of a columnar file has held. Its type is decided
// only at the end of the file, so that whatever came fits.
type Observed struct {
	// Microseconds says that its dates are finer than milliseconds.
	Microseconds bool
	Kinds        Kind
	beyondFloat  bool // it had an integer that a float64 would round
}

// Add notes a value that is not null.
func (o *Observed) Add(value singer.Value) {
	switch value.Raw[0] {
	case 't', 'f':
		o.Kinds |= Boolean
	case '{':
		o.Kinds |= Object
	case '[':
		o.Kinds |= Array
	case '"':
		// Once there is other text, dates are text too.
		if o.Kinds&String == 0 {
			kind := String
			if _, isDate := o.Timestamp(value.Text()); isDate {
				kind = DateTime
			}
			o.Kinds |= kind
		}
	default:
		o.Kinds |= o.kindOfNumber(string(value.Raw))
	}
}

// kindOfNumber returns Any for a number that neither an int64 nor a float64 holds.
func (o *Observed) kindOfNumber(number string) Kind {
	if !strings.ContainsAny(number, ".eE") {
		if integer, err := strconv.ParseInt(number, 10, 64); err == nil {
			o.beyondFloat = o.beyondFloat || integer <= -1<<53 || integer >= 1<<53
			return Integer
		}
	}
	const exactDigits = 15
	if len(number) <= exactDigits && !strings.Contains(number, "E") {
		return Number
	}
	if nearest, _ := strconv.ParseFloat(number, 64); digits(number) == digits(strconv.FormatFloat(nearest, 'e', -1, 64)) {
		return Number
	}
	return Any
}

// digits returns a number's significant digits.
func digits(number string) string {
	if exponent := strings.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// Timestamp reads a date only in the form that gives the same text back.
func (o *Observed) Timestamp(text []byte) (int64, bool) {
	const whole = len("2006-01-02T15:04:05+00:00")
	if len(text) != whole && len(text) != len(singer.TimeLayout) {
		return 0, false
	}
	local, isUTC := bytes.CutSuffix(text, []byte("+00:00"))
	if !isUTC || (len(text) > whole && text[whole-len("+00:00")] != '.') { // Parse would take a comma too
		return 0, false
	}
	moment, err := time.Parse(time.RFC3339, string(local)+"Z")
	if o.Microseconds {
		return moment.UnixMicro(), err == nil
	}
	return moment.UnixMilli(), err == nil && moment.Year() > 0 && moment.Nanosecond()%1e6 == 0 && (len(text) == whole) == (moment.Nanosecond() == 0)
}

// Stored returns the kind in which the values are stored, or Any for JSON text.
// A column that is not declared, as nil says, takes the first kind that holds them.
func (o *Observed) Stored(declared *Type) Kind {
	fits := func(kind, held Kind) bool {
		if declared == nil {
			return o.Kinds != 0 && o.Kinds&^held == 0
		}
		return declared.Choices == nil && declared.NonNull() == kind && o.Kinds&^held == 0
	}
	switch {
	case fits(Boolean, Boolean):
		return Boolean
	case fits(Integer, Integer):
		return Integer
	case fits(Number, Number), declared != nil && !o.beyondFloat && fits(Number, Integer|Number):
		return Number
	case fits(DateTime, DateTime):
		return DateTime
	case fits(String, DateTime|String), fits(DateTime, DateTime|String), declared == nil && o.Kinds == 0:
		return String
	}
	return Any
}
