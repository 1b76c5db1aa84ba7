package postgres

import "time"

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 86_400 * microsPerSecond
	// postgresEpoch is 2000-01-01, from which PostgreSQL counts, in Unix seconds.
	postgresEpoch = 946_684_800
	// These are the first and last years that lie wholly within a timestamp's range.
	minYear, maxYear = -4712, 294_275
)

// parseTimestamp reads an ISO 8601 date with an optional time and offset, and
// returns microseconds since PostgreSQL's epoch in UTC. Finer digits are dropped.
func parseTimestamp(text []byte) (micros int64, ok bool) {
	r := timeText{rest: text}
	micros = r.date()
	if r.skip('T') || r.skip(' ') || r.skip('t') {
		micros += r.clock()
		micros -= r.offset()
	}
	return micros, r.complete()
}

// parseTimeOfDay returns microseconds since midnight in UTC.
func parseTimeOfDay(text []byte) (micros int64, ok bool) {
	r := timeText{rest: text}
	r.skip('T')
	micros = r.clock()
	return (micros - r.offset() + microsPerDay) % microsPerDay, r.complete()
}

// timeText is what remains to be parsed. The standard parser takes one layout at
// a time, and is too slow for several values in each row.
type timeText struct {
	rest    []byte
	invalid bool
}

func (r *timeText) complete() bool { return !r.invalid && len(r.rest) == 0 }

func (r *timeText) skip(c byte) bool {
	found := len(r.rest) > 0 && r.rest[0] == c
	if found {
		r.rest = r.rest[1:]
	}
	return found
}

func (r *timeText) countDigits() (count int) {
	for count < len(r.rest) && r.rest[count]-'0' <= 9 {
		count++
	}
	return count
}

func (r *timeText) number(digits, lowest, highest int) (n int) {
	if len(r.rest) < digits {
		r.invalid = true
		return lowest
	}
	for _, c := range r.rest[:digits] {
		n, r.invalid = n*10+int(c-'0'), r.invalid || c-'0' > 9
	}
	r.rest, r.invalid = r.rest[digits:], r.invalid || n < lowest || n > highest
	return n
}

func (r *timeText) date() (micros int64) {
	var year int
	switch {
	case r.skip('-'):
		year = -r.number(min(r.countDigits(), 6), 1, -minYear)
	case r.skip('+'):
		year = r.number(max(4, min(r.countDigits(), 6)), 0, maxYear)
	default:
		year = r.number(4, 0, maxYear)
	}
	dashed := r.skip('-')
	month := r.number(2, 1, 12)
	r.invalid = r.skip('-') != dashed || r.invalid
	day := r.number(2, 1, 31)
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	r.invalid = r.invalid || (day > 28 && midnight.Day() != day)
	return (midnight.Unix() - postgresEpoch) * microsPerSecond
}

// clock reads hours, and then any minutes, seconds and fraction.
func (r *timeText) clock() (micros int64) {
	seconds := 3600 * r.number(2, 0, 23)
	if r.skip(':') || r.countDigits() > 0 {
		seconds += 60 * r.number(2, 0, 59)
		if r.skip(':') || r.countDigits() > 0 {
			seconds += r.number(2, 0, 60)
			if r.skip('.') || r.skip(',') {
				micros = r.fraction()
			}
		}
	}
	return micros + int64(seconds)*microsPerSecond
}

func (r *timeText) fraction() (micros int64) {
	count := r.countDigits()
	for i := range 6 {
		if micros *= 10; i < count {
			micros += int64(r.rest[i] - '0')
		}
	}
	r.rest, r.invalid = r.rest[count:], r.invalid || count == 0
	return micros
}

func (r *timeText) offset() (micros int64) {
	r.skip(' ')
	switch {
	case r.skip('Z'), r.skip('z'):
	case r.skip('+'):
		return r.clock()
	case r.skip('-'):
		return -r.clock()
	}
	return 0
}
