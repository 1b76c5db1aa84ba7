package table

import (
	"fmt"
	"strings"
)

// The patterns match only text that PostgreSQL can cast: it has no cast that gives null for the rest.
const (
	numberPattern = `^-?[0-9]{1,255}([.][0-9]{1,255})?([eE][-+]?[0-9]{1,4})?$`

	dayPattern     = `[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`
	leapDayPattern = `([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29`
	timePattern    = `^(?!0000)(` + dayPattern + `|` + leapDayPattern + `)T([01][0-9]|2[0-3])(:[0-5][0-9]){2}([.][0-9]{1,6})?(Z|[+]00:00)$`
)

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// quoteText gives the same text whatever the server's standard_conforming_strings.
func quoteText(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

func ofJSONType(value, jsonType, result string) string {
	return fmt.Sprintf("CASE WHEN jsonb_typeof(%s) = '%s' THEN %s END", value, jsonType, result)
}

func ifMatches(text, pattern, result string) string {
	return fmt.Sprintf("CASE WHEN (%s) ~ '%s' THEN %s END", text, pattern, fmt.Sprintf(result, "("+text+")"))
}

func firstOf(choices ...string) string { return "coalesce(" + strings.Join(choices, ", ") + ")" }

// jsonReading is the SQL that reads one jsonb value into a field's columns.
type jsonReading struct {
	value    string
	extended bool
	// hasDecimals says that text which reads like a number is one: plain JSON has Decimal128s as text.
	hasDecimals bool
	siblings    Kind
}

// as gives null for a value of another kind, and for one that a sibling reads more exactly.
func (r jsonReading) as(kind Kind) string {
	var rivals []string
	for _, rival := range []Kind{Number, DateTime, String} {
		looksAlike := (kind == String && rival != String && !r.extended) || (kind == Object && r.extended)
		if looksAlike && r.siblings&rival != 0 {
			rivals = append(rivals, r.read(rival)+" IS NULL")
		}
	}
	if rivals == nil {
		return r.read(kind)
	}
	return fmt.Sprintf("CASE WHEN %s THEN %s END", strings.Join(rivals, " AND "), r.read(kind))
}

func (r jsonReading) at(path string) string { return fmt.Sprintf("%s #>> '{%s}'", r.value, path) }

func (r jsonReading) read(kind Kind) string {
	const toNumber, toTime = "%s::numeric", "%s::timestamptz AT TIME ZONE 'UTC'"
	number, text := ofJSONType(r.value, "number", r.value+"::numeric"), ofJSONType(r.value, "string", r.at(""))
	switch {
	case kind == Number && r.extended:
		return firstOf(number, ifMatches(firstOf(r.at("$numberInt"), r.at("$numberLong"), r.at("$numberDouble"), r.at("$numberDecimal")), numberPattern, toNumber))
	case kind == Number && r.hasDecimals:
		return firstOf(number, ifMatches(r.at(""), numberPattern, toNumber))
	case kind == Number:
		return number
	case kind == DateTime && r.extended:
		// Days and milliseconds are added apart, since an interval is multiplied as a double.
		fromMilliseconds := fmt.Sprintf("CASE WHEN %%s::bigint BETWEEN %d AND %d THEN timestamp 'epoch' + "+
			"%%[1]s::bigint / 86400000 * interval '1 day' + mod(%%[1]s::bigint, 86400000) * interval '1 millisecond' END", FirstDate, LastDate)
		return firstOf(ifMatches(r.at("$date"), timePattern, toTime), ifMatches(r.at("$date,$numberLong"), `^-?[0-9]{1,15}$`, fromMilliseconds))
	case kind == DateTime:
		return ifMatches(r.at(""), timePattern, toTime)
	case kind == String && r.extended:
		return firstOf(text, r.at("$oid"), r.at("$binary,base64"), r.at("$symbol"), r.at("$code"),
			ifMatches(firstOf(r.at("$numberDouble"), r.at("$numberDecimal")), `^(NaN|-?Infinity)$`, "%s"))
	case kind == String:
		return text
	case kind == Boolean:
		return ofJSONType(r.value, "boolean", r.value+"::boolean")
	}
	return ofJSONType(r.value, kind.Name(), r.value)
}
