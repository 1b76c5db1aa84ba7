package spelling

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/araddon/dateparse"
)

var (
	yearLast = regexp.MustCompile(`^(\d\d?)[./-](\d\d?)[./-](\d{4})\b`)
	// A whole date has a year of four digits, and a month and a day before or after it.
	wholeDate = regexp.MustCompile(`^\d{8}$|^\d{4}[./-]\w+[./-]\d|\pL.*\b\d\d?(st|nd|rd|th)?,? .*\b\d{4}\b|^\d\d?(st|nd|rd|th)?[ -]\pL+,?[ -]\d{4}\b`)
	// The library takes a zone's abbreviation for UTC, and several stand for more than one zone.
	zoneName = regexp.MustCompile(`(?i):\d\d.*\b([a-z]{2,5}t|[a-z]t|msk|wib)\b`)
)

// ParseDate reads a date as people type it in a setting: what ParseTime reads,
// and forms such as 2024/01/15, 15 Jan 2024 and 15.01.2024. It never guesses.
func ParseDate(text string) (time.Time, error) {
	parsed, refusal := ParseTime(text)
	if refusal == nil {
		return parsed, nil
	}
	ordered, ambiguous := yearFirst(strings.TrimSpace(text))
	if ambiguous {
		return time.Time{}, fmt.Errorf("%w: its day and month could be either way round", refusal)
	}
	if zone := zoneName.FindStringSubmatch(ordered); !wholeDate.MatchString(ordered) || (zone != nil && zone[1] != "GMT") {
		return time.Time{}, refusal
	}
	parsed, err := dateparse.ParseIn(ordered, time.UTC)
	if err != nil || !strings.Contains(ordered, strconv.Itoa(parsed.Year())) || parsed.Year() < 1000 {
		return time.Time{}, refusal
	}
	return parsed.UTC(), nil
}

// IsAmbiguousDate reports whether a date's day and month could be either way round.
func IsAmbiguousDate(text string) bool {
	_, ambiguous := yearFirst(text)
	return ambiguous
}

// yearFirst rewrites a numeric date that ends in its year, if the numbers tell
// the day from the month. It leaves other text as it is.
func yearFirst(text string) (ordered string, ambiguous bool) {
	parts := yearLast.FindStringSubmatch(text)
	if parts == nil {
		return text, false
	}
	first, _ := strconv.Atoi(parts[1])
	second, _ := strconv.Atoi(parts[2])
	month, day := min(first, second), max(first, second)
	return fmt.Sprintf("%s/%02d/%02d%s", parts[3], month, day, text[len(parts[0]):]), day <= 12 && day != month
}
