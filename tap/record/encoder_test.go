package record_test

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/table"
	. "tap-mongodb/tap/taptest"
)

func marshal(t testing.TB, document any) bson.Raw {
	data, err := bson.Marshal(Doc(document))
	Check(t, err)
	return data
}

func newEncoder(format *record.Format, columns ...string) *record.Encoder {
	for _, name := range columns {
		format.Columns.Set(name, json.RawMessage(`{}`))
	}
	return format.NewEncoder()
}

// encode returns the JSON of a document.
func encode(t testing.TB, values record.Values, document any) string {
	t.Helper()
	text, err := newEncoder(&record.Format{Values: values}, "document").Append(nil, &record.Row{Document: marshal(t, document)}, time.Time{})
	Check(t, err)
	if !json.Valid(text) || !utf8.Valid(text) {
		t.Fatalf("not valid JSON in UTF-8: %q", text)
	}
	return string(text[len(`{"document":`) : len(text)-1])
}

func TestPlainValues(t *testing.T) {
	uuid := []byte("\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff")
	year10000, yearMinus1 := bson.DateTime(253402300800000), bson.NewDateTimeFromTime(time.Date(-1, 1, 1, 0, 0, 0, 0, time.UTC))
	for _, c := range []struct {
		values record.Values
		value  any
		want   string
	}{
		{value: bson.Binary{Subtype: 4, Data: uuid}, want: `"00112233-4455-6677-8899-aabbccddeeff"`},
		{value: bson.Binary{Subtype: 3, Data: uuid}, want: `"ABEiM0RVZneImaq7zN3u/w=="`},
		{record.Values{LegacyUUID: record.LegacyUUIDOrder("pythonlegacy")}, bson.Binary{Subtype: 3, Data: uuid}, `"00112233-4455-6677-8899-aabbccddeeff"`},
		{record.Values{LegacyUUID: record.LegacyUUIDOrder("javalegacy")}, bson.Binary{Subtype: 3, Data: uuid}, `"77665544-3322-1100-ffee-ddccbbaa9988"`},
		{record.Values{LegacyUUID: record.LegacyUUIDOrder("csharplegacy")}, bson.Binary{Subtype: 3, Data: uuid}, `"33221100-5544-7766-8899-aabbccddeeff"`},
		{value: []byte{0, 0xff, 0x10}, want: `"AP8Q"`},
		{value: Doc(`{"$ref": "c", "$id": 1}`), want: `{"$ref":"c","$id":1}`},
		{value: Doc(`{"$numberDecimal": "1234567890123456789012345678901.234"}`), want: `"1234567890123456789012345678901.234"`},
		{value: bson.A{bson.A{math.NaN()}, math.Inf(-1), 1.0, 1e21, int64(math.MinInt64)}, want: `[["NaN"],"-Infinity",1.0,1e+21,-9223372036854775808]`},
		{value: bson.A{bson.DateTime(1704164645000), bson.DateTime(1704164645678), bson.DateTime(-1)},
			want: `["2024-01-02T03:04:05+00:00","2024-01-02T03:04:05.678000+00:00","1969-12-31T23:59:59.999000+00:00"]`},
		{value: bson.M{"a": bson.M{"b": bson.A{year10000, yearMinus1}}}, want: `{"a":{"b":["+010000-01-01T00:00:00+00:00","-000001-01-01T00:00:00+00:00"]}}`},
		{record.Values{Dates: record.DatesClamp}, bson.A{year10000, yearMinus1}, `["9999-12-31T23:59:59.999000+00:00","0001-01-01T00:00:00+00:00"]`},
		{record.Values{Dates: record.DatesMilliseconds}, bson.A{year10000, bson.DateTime(5)}, `[253402300800000,5]`},
		{value: bson.M{"k\xdc": "a\xdcb\x00"}, want: `{"k�":"a�b␀"}`},
		{record.Values{KeepNUL: true}, "a\x00", `"a\u0000"`},
		{value: bson.A{bson.Timestamp{T: 1, I: 2}, bson.Regex{Pattern: "a", Options: "i"}, bson.MinKey{}, bson.Undefined{}, bson.JavaScript("f()")},
			want: `[{"$timestamp":{"t":1,"i":2}},{"$regularExpression":{"pattern":"a","options":"i"}},{"$minKey":1},null,"f()"]`},
	} {
		Equal(t, `{"v":`+c.want+`}`, encode(t, c.values, bson.M{"v": c.value}))
	}
}

func TestPlainJSONAgreesWithTheReference(t *testing.T) {
	random := NewRandom(1)
	for range 5000 {
		document := random.Document(3, true)
		Equal(t, Fingerprint(Reference(document)), Fingerprint(JSON(encode(t, record.Values{}, document))))
	}
}

func TestTextOfEveryLengthReadsBack(t *testing.T) {
	random := NewRandom(6)
	for length := range 3000 {
		// Each text has its own density of escapes, from none to nothing else.
		pieces, text := []string{random.Text(false), Pick(random, `"`, `\`, "\n", "\x02", "é"), strings.Repeat("a", random.IntN(200))}, ""
		for len(text) < length%400 {
			text += Pick(random, pieces[length%2:2+length/2%2]...)
		}
		Equal(t, any(Object{"v": text}), JSON(encode(t, record.Values{}, bson.M{"v": text})))
	}
}

func TestCanonicalJSONParsesBackToTheSameBSON(t *testing.T) {
	random := NewRandom(2)
	for range 5000 {
		document := append(random.Document(3, false), bson.E{Key: "nul", Value: "\x00"})
		var back bson.D
		Check(t, bson.UnmarshalExtJSON([]byte(encode(t, record.Values{Mode: record.Canonical}, document)), true, &back))
		if !bytes.Equal(marshal(t, document), marshal(t, back)) {
			t.Fatalf("%v came back as %v", document, back)
		}
	}
}

func TestRelaxedJSONAgreesWithTheDriver(t *testing.T) {
	random := NewRandom(3)
	fraction := regexp.MustCompile(`(\.\d*[1-9])0*Z`) // the driver drops trailing zeros
	for range 5000 {
		document := random.Document(3, false)
		want, err := bson.MarshalExtJSON(document, false, false)
		Check(t, err)
		got := fraction.ReplaceAllString(encode(t, record.Values{Mode: record.Relaxed}, document), "${1}Z")
		Equal(t, Fingerprint(JSON(string(want))), Fingerprint(JSON(got)))
	}
}

func TestReplacementsAreCountedWithTheFirstPlace(t *testing.T) {
	encoder := newEncoder(&record.Format{}, "document")
	for id := range 2 {
		row := record.ScannedRow(marshal(t, bson.M{"_id": id, "a": bson.A{1, bson.M{"b": "\x00\x00"}}}), 0)
		_, err := encoder.Append(nil, &row, time.Time{})
		Check(t, err)
	}
	replaced := encoder.TakeReplacements()
	Equal(t, []string{`U+0000 was written as U+2400 (keep_nul keeps it): 4 in all, first at _id 0, field "a.1.b"`}, replaced.Report())
}

// Whatever bytes come, the result is an error or valid JSON, and valid BSON gives no error.
func FuzzEncoder(f *testing.F) {
	random := NewRandom(5)
	for range 50 {
		f.Add([]byte(marshal(f, append(bson.D{{Key: "_id", Value: random.ID()}}, random.Document(2, true)...))), uint8(random.IntN(256)))
	}
	f.Fuzz(func(t *testing.T, document []byte, options uint8) {
		format := &record.Format{Values: record.Values{Mode: record.Mode(options % 3)}, Columns: singer.Object{
			{Name: "k0", Value: json.RawMessage(`{"type": "string"}`)}, {Name: "k1", Value: json.RawMessage(`{"type": ["number", "array"], "items": {"type": "integer"}}`)},
		}}
		if always := func([]string) bool { return true }; options&4 != 0 {
			format.Flat = &record.Flat{Keeps: always, Learns: always, Infers: true, Depth: 2, Columns: slices.Concat(
				table.DeclaredColumns(format.Columns, 0, func(path []string) string { return path[0] }),
				table.Columns{{Name: "k2__k0", Path: []string{"k2", "k0"}, Kind: table.Number}, {Name: "k3", Path: []string{"k3"}, Kind: table.Integer}})}
			format.Columns = format.Flat.Columns.Properties()
		}
		if options&8 != 0 {
			format.Mask = record.NewMask(nil, [][]string{{"k2", "k0"}}, [][]string{{"k3"}}, "key")
		}
		var decoded bson.D
		valid := len(document) < 1<<16 && bson.Raw(document).Validate() == nil && bson.Unmarshal(document, &decoded) == nil
		row := record.Row{Document: document}
		if valid {
			canonical, err := bson.Marshal(decoded)
			if valid = err == nil && bytes.Equal(canonical, document); valid {
				row = record.ScannedRow(document, 1)
			}
		}
		text, err := newEncoder(format, "object_id", "replication_key", "document", "_overflow").Append(nil, &row, time.Time{})
		if (err != nil && valid) || (err == nil && (!json.Valid(text) || !utf8.Valid(text))) {
			t.Fatalf("%v: %q", err, text)
		}
	})
}
