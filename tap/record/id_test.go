package record_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	. "tap-mongodb/tap/taptest"
)

func objectID(t *testing.T, id any) string {
	row := record.ScannedRow(marshal(t, bson.M{"_id": id}), 0)
	row.QuoteID = record.Lookalike(row.ID) != raw.Other // as in a collection that holds every class
	text, err := newEncoder(&record.Format{}, "object_id").Append(nil, &row, time.Time{})
	Check(t, err)
	return JSON(string(text)).(Object)["object_id"].(string)
}

func TestEqualIDsShareAnObjectID(t *testing.T) {
	decimal := func(text string) any { return Doc(`{"$numberDecimal": "` + text + `"}`) }
	for want, ids := range map[string][]any{
		"1":                        {int32(1), int64(1), 1.0, decimal("1.00")},
		"0":                        {0, math.Copysign(0, -1), decimal("-0E5")},
		"1.5":                      {1.5, decimal("1.50")},
		"0.1":                      {0.1},
		`{"$numberDecimal":"0.1"}`: {decimal("0.1"), decimal("0.100")},
		`{"$numberDouble":"NaN"}`:  {math.NaN(), decimal("NaN")},
		`{"a":[100,"x"]}`:          {bson.M{"a": bson.A{100, "x"}}, bson.M{"a": bson.A{decimal("1E2"), bson.Symbol("x")}}},
		`"a\u0000"`:                {"a\x00"},
		`"\udcdc"`:                 {"\xdc"},
		"007":                      {"007"},
	} {
		for _, id := range ids {
			Equal(t, want, objectID(t, id))
		}
	}
}

func TestDifferentIDsNeverShareAnObjectID(t *testing.T) {
	random, owners := NewRandom(4), map[string]bson.RawValue{}
	var claim func(id any, depth int)
	claim = func(id any, depth int) {
		text, value := objectID(t, id), raw.KeyFor(bson.A{id}).Value().Array().Index(0)
		if owner, taken := owners[text]; taken && (raw.ClassOf(owner.Type) != raw.ClassOf(value.Type) || (value.Type != bson.TypeEmbeddedDocument && raw.Compare(owner, value) != 0)) {
			t.Fatalf("%v and %v share %q", owner, value, text)
		}
		owners[text] = value
		if depth > 0 {
			claim(text, depth-1) // the string that imitates it best
		}
		if len(text) > 2000 {
			t.Fatalf("%d bytes are too many for an index", len(text))
		}
	}
	for i := range 5000 {
		claim(random.ID(), 2)
		claim(fmt.Sprint(strings.Repeat("é", 1500), i%3), 0)
	}
}
