package streammap

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A date is its ISO text here, so its parts and methods are those of strings.
var (
	dateParts = map[string]func(time.Time) int{
		"year": time.Time.Year, "month": func(t time.Time) int { return int(t.Month()) }, "day": time.Time.Day,
		"hour": time.Time.Hour, "minute": time.Time.Minute, "second": time.Time.Second,
		"microsecond": func(t time.Time) int { return t.Nanosecond() / 1000 },
	}
	dateMethods = map[string]func(time.Time, methodCall) (starlark.Value, error){
		"isoformat": func(_ time.Time, c methodCall) (starlark.Value, error) { return starlark.String(c.text), c.unpack(0) },
		"date": func(t time.Time, c methodCall) (starlark.Value, error) {
			return starlark.String(t.Format(time.DateOnly)), c.unpack(0)
		},
		"timestamp": func(t time.Time, c methodCall) (starlark.Value, error) {
			if err := c.unpack(0); err != nil {
				return nil, err
			}
			return calculate(syntax.SLASH, starlark.MakeInt64(t.UnixMicro()), starlark.MakeInt(1e6))
		},
		"strftime": formatDate,
	}
)

// knownDirectives are those of strftime that the tests compare with Python's.
var knownDirectives = regexp.MustCompile(`%(?:[YymdeHIMSfpjaAbBwuUWGVFTDRszZ%]|-[dmHI])`)

func formatDate(moment time.Time, c methodCall) (starlark.Value, error) {
	var layout string
	if err := c.unpack(1, &layout); err != nil {
		return nil, err
	}
	return starlark.String(strftime.Format(layout, moment)), checkDirectives(layout)
}

func checkDirectives(layout string) error {
	if _, rest, found := strings.Cut(knownDirectives.ReplaceAllString(layout, ""), "%"); found {
		return errors.New("the directive %" + string([]rune(rest + " ")[0]) + " of strftime is not supported")
	}
	return nil
}

// parseDate reads ISO text, and keeps its offset. Text with none is in UTC.
func parseDate(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"Z07:00", "", "Z0700", "Z07"} {
			if moment, err := time.ParseInLocation(time.DateOnly+clock+zone, text, time.UTC); err == nil && moment.Year() > 0 && (clock != "" || zone == "") {
				return moment, nil
			}
		}
	}
	return time.Time{}, errors.New("a value is not a date")
}

// isoText is Python's isoformat.
func isoText(moment time.Time) string {
	return strings.Replace(moment.Format("2006-01-02T15:04:05.000000-07:00"), ".000000", "", 1)
}
