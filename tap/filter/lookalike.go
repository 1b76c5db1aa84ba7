package filter

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tap-mongodb/singer/spelling"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// kind is a group of BSON types that compare with each other, named as $type names it.
type kind string

const (
	text      kind = "string"
	number    kind = "number"
	boolean   kind = "bool"
	date      kind = "date"
	timestamp kind = "timestamp"
	objectID  kind = "objectId"
	binary    kind = "binData"
)

// kinds gives each kind's name in messages, and a literal to show.
var kinds = map[kind]struct{ plural, example string }{
	text:      {"text", `"text in quotes"`},
	number:    {"numbers", "100"},
	boolean:   {"booleans", "true"},
	date:      {"dates", `{"$date": "2024-01-31T00:00:00Z"}`},
	timestamp: {"timestamps", `{"$timestamp": {"t": 1706659200, "i": 0}}`},
	objectID:  {"ObjectIds", `{"$oid": "65b98d800000000000000000"}`},
	binary:    {"binary values", `{"$binary": {"base64": "AQID", "subType": "00"}}`},
}

func kindOf(value bson.RawValue) kind {
	if value.IsNumber() {
		return number
	}
	return map[bson.Type]kind{
		bson.TypeString: text, bson.TypeSymbol: text, bson.TypeBoolean: boolean, bson.TypeDateTime: date,
		bson.TypeTimestamp: timestamp, bson.TypeObjectID: objectID, bson.TypeBinary: binary,
	}[value.Type]
}

// MayMislead reports whether the literal would be a mistake against any type of field.
func (c Comparison) MayMislead() bool {
	for other := range kinds {
		if other != kindOf(c.Literal) && (c.decisive || convert(c.Literal, other, bson.RawValue{}) != "") {
			return true
		}
	}
	return false
}

// Fits reports whether any of the values can be compared with the literal.
func (c Comparison) Fits(values []bson.RawValue) bool {
	return slices.ContainsFunc(values, func(value bson.RawValue) bool { return kindOf(value) == kindOf(c.Literal) })
}

// SameType is a query for the documents whose field can be compared with the literal.
func (c Comparison) SameType() bson.D {
	return bson.D{{Key: c.Path, Value: bson.M{"$type": string(kindOf(c.Literal))}}}
}

// Mismatch returns an error, with the right form, if the literal only looks like
// the values that the field holds. A query that also has that form, as
// $in: [1, "1"] does, is meant for both types. The error quotes none of the values.
func (c Comparison) Mismatch(held []bson.RawValue, all []Comparison) error {
	if c.Fits(held) {
		return nil
	}
	for _, value := range held {
		right, wanted := convert(c.Literal, kindOf(value), value), kinds[kindOf(value)]
		switch {
		case right != "" && slices.ContainsFunc(all, func(other Comparison) bool { return other.Path == c.Path && show(other.Literal) == right }):
			return nil
		case right == "" && c.decisive && wanted.example != "":
			right = "a value like " + wanted.example
		case right == "":
			continue
		}
		return fmt.Errorf("compares %s with %s, but that field holds %s and no %s; write %s",
			c.Path, show(c.Literal), wanted.plural, kinds[kindOf(c.Literal)].plural, right)
	}
	return nil
}

// show writes a literal as a user would, in Extended JSON.
func show(literal bson.RawValue) string {
	switch plain := plainText(literal); kindOf(literal) {
	case text:
		return quote(plain)
	case number, boolean:
		return plain
	case date:
		return `{"$date": "` + plain + `"}`
	case objectID:
		return `{"$oid": "` + plain + `"}`
	case binary:
		if subtype, data := literal.Binary(); subtype != bson.TypeBinaryUUID || plain == "" {
			return showBinary(subtype, data)
		}
		return `{"$uuid": "` + plain + `"}`
	}
	return literal.String()
}

func showBinary(subtype byte, data []byte) string {
	return fmt.Sprintf(`{"$binary": {"base64": %q, "subType": "%02x"}}`, base64.StdEncoding.EncodeToString(data), subtype)
}

// plainText is what is left of a literal without its type.
func plainText(literal bson.RawValue) string {
	switch literal.Type {
	case bson.TypeString:
		return literal.StringValue()
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.FormatInt(literal.AsInt64(), 10)
	case bson.TypeDouble:
		return strconv.FormatFloat(literal.Double(), 'f', -1, 64)
	case bson.TypeDecimal128:
		return literal.Decimal128().String()
	case bson.TypeBoolean:
		return strconv.FormatBool(literal.Boolean())
	case bson.TypeDateTime:
		return literal.Time().UTC().Format(dateLayout)
	case bson.TypeObjectID:
		return literal.ObjectID().Hex()
	case bson.TypeBinary:
		_, data := literal.Binary()
		if id, err := uuid.FromBytes(data); err == nil {
			return id.String()
		}
	}
	return ""
}

// convert writes the literal as a value of another kind, or returns "" if it
// looks like none. The held value, if there is one, decides the unit or subtype.
func convert(literal bson.RawValue, to kind, held bson.RawValue) string {
	plain := strings.TrimSpace(plainText(literal))
	if inner, ok := quotedConstructor(literal); ok && kindOf(inner) == to {
		return show(inner)
	}
	moment, isMoment := momentOf(literal)
	switch to {
	case text:
		if plain != "" {
			return quote(plain)
		}
	case number:
		return asNumber(literal, plain, held)
	case boolean:
		if truth, err := strconv.ParseBool(strings.ToLower(plain)); err == nil && (len(plain) > 1 || plain == "0" || plain == "1") {
			return strconv.FormatBool(truth)
		}
	case date:
		if isMoment {
			return `{"$date": "` + moment.Format(dateLayout) + `"}`
		}
	case timestamp:
		if isMoment {
			return fmt.Sprintf(`{"$timestamp": {"t": %d, "i": 0}}`, moment.Unix())
		}
	case objectID:
		if id, err := bson.ObjectIDFromHex(plain); err == nil {
			return `{"$oid": "` + id.Hex() + `"}`
		} else if isMoment && !literal.IsNumber() {
			return fmt.Sprintf(`{"$oid": "%08x0000000000000000"}`, uint32(moment.Unix()))
		}
	case binary:
		id, err := uuid.Parse(plain)
		if subtype, _, ok := held.BinaryOK(); err == nil && ok && subtype != bson.TypeBinaryUUID {
			return showBinary(subtype, id[:])
		} else if err == nil {
			return `{"$uuid": "` + id.String() + `"}`
		}
	}
	return ""
}

// quotedConstructor reads text such as ISODate("2024-01-31"), which is what YAML makes of mongosh's syntax.
func quotedConstructor(literal bson.RawValue) (bson.RawValue, bool) {
	typed, _ := literal.StringValueOK()
	if !strings.HasSuffix(typed, ")") && !strings.HasSuffix(typed, "}") {
		return bson.RawValue{}, false
	}
	extended, err := shellToJSON(typed)
	if err == nil {
		extended, err = completeDates(gjson.Parse(extended))
	}
	value, invalid := parseValue(extended)
	return value, err == nil && invalid == nil
}

// An epoch number below the first is too early to be meant as a time. One above
// the second is in milliseconds, since as seconds it would be past the year 5000.
const earliestEpoch, earliestMilliseconds = 1e8, 1e11

func momentOf(literal bson.RawValue) (time.Time, bool) {
	if literal.Type == bson.TypeDateTime {
		return literal.Time().UTC(), true
	}
	plain := plainText(literal)
	switch epoch, _ := strconv.ParseFloat(plain, 64); {
	case epoch >= earliestEpoch && epoch < earliestMilliseconds:
		return time.UnixMilli(int64(epoch * 1000)).UTC(), true
	case epoch >= earliestMilliseconds && epoch < 1000*earliestMilliseconds:
		return time.UnixMilli(int64(epoch)).UTC(), true
	}
	moment, err := spelling.ParseDate(plain)
	return moment, err == nil
}

func asNumber(literal bson.RawValue, plain string, held bson.RawValue) string {
	if _, err := strconv.ParseFloat(plain, 64); err == nil {
		if digits := strings.TrimLeft(plain, "+0"); json.Valid([]byte(digits)) {
			return digits
		} else if json.Valid([]byte("0" + digits)) {
			return "0" + digits
		}
	}
	if truth, ok := literal.BooleanOK(); ok {
		if truth {
			return "1"
		}
		return "0"
	}
	moment, isMoment := momentOf(literal)
	if !isMoment {
		return ""
	}
	if epoch, _ := strconv.ParseFloat(plainText(held), 64); epoch >= earliestMilliseconds {
		return strconv.FormatInt(moment.UnixMilli(), 10)
	}
	return strconv.FormatInt(moment.Unix(), 10)
}
