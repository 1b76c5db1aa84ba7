package taptest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
)

// Reference returns the plain JSON value that the docs promise for a value
// decoded by the driver. It shares no code with the tap's encoder.
func Reference(value any) any {
	switch v := value.(type) {
	case bson.D:
		object := Object{}
		for _, field := range v {
			object[Reference(field.Key).(string)] = Reference(field.Value)
		}
		return object
	case bson.A:
		items := []any{}
		for _, item := range v {
			items = append(items, Reference(item))
		}
		return items
	case string:
		return strings.ReplaceAll(string([]rune(v)), "\x00", "\u2400")
	case bson.JavaScript, bson.Symbol:
		return Reference(fmt.Sprintf("%s", v))
	case nil, bson.Undefined:
		return nil
	case bool:
		return v
	case int32, int64:
		return json.Number(fmt.Sprint(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}[fmt.Sprint(v)]
		}
		return json.Number(fmt.Sprintf("%.17e", v))
	case bson.ObjectID:
		return v.Hex()
	case bson.Decimal128:
		return v.String()
	case bson.DateTime:
		moment := v.Time().UTC()
		year := fmt.Sprintf("%04d", moment.Year())
		if moment.Year() < 1 || moment.Year() > 9999 {
			year = fmt.Sprintf("%+07d", moment.Year())
		}
		return year + strings.Replace(moment.Format("-01-02T15:04:05.000000+00:00"), ".000000", "", 1)
	case bson.Binary:
		if id, err := uuid.FromBytes(v.Data); err == nil && v.Subtype == 4 {
			return id.String()
		}
		return base64.StdEncoding.EncodeToString(v.Data)
	}
	text, err := bson.MarshalExtJSON(bson.M{"v": value}, false, false)
	if err != nil {
		panic(err)
	}
	return JSON(string(text)).(Object)["v"]
}

// Fingerprint returns a text that two parsed JSON values share if they are
// equal. A double differs from an integer, but not from another spelling of itself.
func Fingerprint(value any) string {
	text, err := json.Marshal(normalize(value))
	if err != nil {
		panic(err)
	}
	return string(text)
}

func normalize(value any) any {
	switch v := value.(type) {
	case Object:
		object := Object{}
		for name, inner := range v {
			object[name] = normalize(inner)
		}
		return object
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = normalize(item)
		}
		return items
	case json.Number:
		if double, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			return json.Number(fmt.Sprintf("%.17e", double))
		}
	}
	return value
}
