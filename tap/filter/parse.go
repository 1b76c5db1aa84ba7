// Package filter reads the user's MongoDB queries, and finds the mistakes in
// them that a server would accept in silence. It needs no server.
package filter

import (
	"encoding/json"
	"fmt"
	"strings"

	"tap-mongodb/singer/spelling"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
)

// Parse reads a query or a stage, in Extended JSON or as it is typed in mongosh.
func Parse(text string) (document bson.D, err error) {
	if !json.Valid([]byte(text)) {
		if text, err = shellToJSON(text); err != nil {
			return nil, err
		}
	}
	if err = singer.DecodeJSON([]byte(text), new(singer.Object)); err != nil {
		return nil, err
	}
	if text, err = completeDates(gjson.Parse(text)); err != nil {
		return nil, err
	}
	err = bson.UnmarshalExtJSON([]byte(text), false, &document)
	return document, err
}

// completeDates rewrites the text of each $date in the one form that the driver reads.
func completeDates(value gjson.Result) (text string, err error) {
	if !value.IsObject() && !value.IsArray() {
		return value.Raw, nil
	}
	var items []string
	value.ForEach(func(key, item gjson.Result) bool {
		if key.Str == "$date" && item.Type == gjson.String {
			text, err = dateText(item.Str)
		} else {
			text, err = completeDates(item)
		}
		if value.IsObject() {
			text = key.Raw + ":" + text
		}
		items = append(items, text)
		return err == nil
	})
	if value.IsObject() {
		return "{" + strings.Join(items, ",") + "}", err
	}
	return "[" + strings.Join(items, ",") + "]", err
}

func dateText(typed string) (string, error) {
	if _, err := parseValue(`{"$date":` + quote(typed) + `}`); err == nil {
		return quote(typed), nil
	}
	moment, err := spelling.ParseDate(typed)
	return quote(moment.Format(dateLayout)), err
}

const dateLayout = "2006-01-02T15:04:05.999Z07:00"

func parseValue(extendedJSON string) (bson.RawValue, error) {
	var holder struct{ Value bson.RawValue }
	err := bson.UnmarshalExtJSON(fmt.Appendf(nil, `{"value":%s}`, extendedJSON), false, &holder)
	return holder.Value, err
}

func quote(text string) string { return string(singer.Quote(text)) }
