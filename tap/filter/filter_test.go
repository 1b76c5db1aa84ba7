package filter_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/filter"
	"tap-mongodb/tap/raw"
)

const (
	hex      = "65b98d800000000000000001"
	uuid     = "123e4567-e89b-12d3-a456-426614174000"
	someDate = `{"$date": "2024-01-01T00:00:00Z"}`
)

func parse(t *testing.T, text string) bson.D {
	t.Helper()
	query, err := filter.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return query
}

func TestAFilterAsPeopleWriteItEqualsItsExtendedJSON(t *testing.T) {
	for strict, forms := range map[string][]string{
		`{"at": {"$gte": ` + someDate + `}}`: {`{at: {$gte: ISODate("2024-01-01")}}`, `{'at': {'$gte': new Date('2024-01-01T00:00:00Z')},} // recent`,
			`{"at": {"$gte": {"$date": "2024-01-01"}}}`, `{"at": {"$gte": {"$date": "2024-01-01T00:00:00"}}}`, `{at: {$gte: new Date(1704067200000)}}`, `{at: {$gte: {$date: "1 Jan 2024"}}}`},
		`{"_id": {"$in": [{"$oid": "` + hex + `"}]}}`: {`{_id: {$in: [ObjectId('` + hex + `')]}}`, `{_id: {$in: [new ObjectId("` + hex + `"),]}}`},
		`{"a": {"$numberLong": "9007199254740993"}, "b": -1.5, "c": 0.5, "d": {"$numberDecimal": "1.10"}}`: {
			`{a: NumberLong("9007199254740993"), b: -1.5, c: .5, d: NumberDecimal("1.10")}`, `{a: Long(9007199254740993), b: -1.5, c: 0.5, d: Decimal128('1.10')}`},
		`{"a.b": {"$regularExpression": {"pattern": "^a\\d\\/\"", "options": "im"}}}`: {`{"a.b": /^a\d\/"/mgi}`},
		`{"id": {"$uuid": "` + uuid + `"}}`:                                           {`{id: UUID("` + uuid + `")}`, `{id: UUID("` + strings.ReplaceAll(uuid, "-", "") + `")}`, `{id: BinData(4, "Ej5FZ+ibEtOkVkJmFBdAAA==")}`},
		`{"t": {"$timestamp": {"t": 1, "i": 2}}}`:                                     {`{t: Timestamp(1, 2)}`, `{t: Timestamp({t: 1, i: 2})}`},
		`{"in": "it's \"x\"\n\\", "5": null, "é": true}`:                              {`{in: 'it\'s "x"\n\\', 5: null, é: true}`},
		`{"$expr": {"$gt": ["$Total", "$$NOW"]}}`:                                     {`{"$expr": {"$gt": ["\$Total", "$\$NOW"]}}`},
	} {
		var want bson.D
		Check(t, bson.UnmarshalExtJSON([]byte(strict), false, &want))
		for _, form := range append(forms, strict) {
			Equal(t, fmt.Sprintf("%#v", want), fmt.Sprintf("%#v", parse(t, form)))
		}
	}
}

func TestAFilterThatCannotBeReadNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`{at: new Date()}`: "another filter on each run", `{at: new Date(2024, 0, 1)}`: "not understood", `{a: open}`: "open is not a value",
		`{a: 1 + 2}`: "nothing to compute", `db.c.find({a: 1})`: "only the query", `{a: 1}, {b: 1}`: "only the query", `{"a": 1} {"b": 2}`: "line 1",
		`{a: 1}); ({b: 2}`: "single object", `{a: {$regex: "\d"}}`: "backslash twice", `{at: ISODate("01/02/2024")}`: "either way round", `[1]`: "object", `{a: [1,,2]}`: "empty",
	} {
		_, err := filter.Parse(text)
		Contains(t, fmt.Sprint(err), want)
	}
}

func TestNoTextMakesTheChecksPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	words := strings.Fields(`{ } } } [ ] , , a: {a: {$expr: {$in: {$gt: {$or: {$not: {$date: {$literal: "$a" "1" '' 1 - ( ) new Date( UUID( /a/ null ... => "$" "1/2" "15.01.2024"`)
	read := 0
	for range 30000 {
		text := "{a:"
		for range 1 + random.IntN(6) {
			text += words[random.IntN(len(words))]
		}
		query, err := filter.Parse(text + strings.Repeat("}", max(0, strings.Count(text, "{")-strings.Count(text, "}"))))
		if err == nil {
			read++
			_ = filter.CheckExpansion(query)
			_ = mismatch(query, bson.D{{Key: "a", Value: true}})
		}
	}
	Equal(t, true, read > 500)
}

func mismatch(query, document bson.D) error {
	stored, _ := bson.Marshal(document)
	all := filter.Comparisons(query)
	for _, comparison := range all {
		var held []bson.RawValue
		raw.Along(stored, strings.Split(comparison.Path, "."), func(value bson.RawValue, _ bool) { held = append(held, value) })
		if err := comparison.Mismatch(held, all); err != nil && comparison.MayMislead() {
			return err
		}
	}
	return nil
}

func TestALookalikeIsFoundInEveryPlaceAndItsRightFormPasses(t *testing.T) {
	for _, c := range []struct{ wrong, right string }{
		{`"2024-01-01"`, someDate}, {someDate, `"2024-01-01T00:00:00Z"`}, {`1704067200`, someDate}, {`1704067200000`, someDate},
		{someDate, `1704067200`}, {someDate, `1704067200000`}, {`"ISODate('2024-01-01')"`, someDate},
		{`"` + hex + `"`, `{"$oid": "` + hex + `"}`}, {`{"$oid": "` + hex + `"}`, `"` + hex + `"`},
		{`"42"`, `42`}, {`"0"`, `0`}, {`"-0.5"`, `-0.5`}, {`42`, `"42"`}, {`"True"`, `true`}, {`false`, `"false"`}, {`1`, `true`}, {`true`, `1`},
		{`"` + uuid + `"`, `{"$uuid": "` + uuid + `"}`}, {`{"$uuid": "` + uuid + `"}`, `"` + uuid + `"`},
		{`"` + uuid + `"`, `{"$binary": {"base64": "Ej5FZ+ibEtOkVkJmFBdAAA==", "subType": "03"}}`},
	} {
		document := parse(t, strings.ReplaceAll(`{"a": X, "list": [X], "items": [{"b": X}], "sub": {"b": X}}`, "X", c.right))
		for _, place := range []string{
			`{a: X}`, `{a: {$ne: X}}`, `{a: {$gte: X}}`, `{a: {$in: [null, X]}}`, `{a: {$not: {$lt: X}}}`, `{$and: [{$or: [{$nor: [{a: X}]}]}]}`,
			`{list: X}`, `{list: [X]}`, `{list: {$all: [X]}}`, `{list: {$elemMatch: {$eq: X}}}`, `{"items.b": X}`, `{"items.0.b": {$nin: [X]}}`,
			`{items: {$elemMatch: {$or: [{b: X}]}}}`, `{items: {$all: [{$elemMatch: {b: X}}]}}`, `{sub: {b: X}}`, `{sub: {$eq: {b: X}}}`,
			`{$expr: {$lt: [X, "$sub.b"]}}`, `{$expr: {$and: [{$in: ["$a", [X]]}]}}`, `{$expr: {$in: [{$literal: X}, "$list"]}}`,
		} {
			err := mismatch(parse(t, strings.ReplaceAll(place, "X", c.wrong)), document)
			Contains(t, fmt.Sprint(place, c.wrong, err), "; write "+c.right)
			Check(t, mismatch(parse(t, strings.ReplaceAll(place, "X", c.right)), document))
		}
	}
}

func TestAFilterThatMeansItsTypesPasses(t *testing.T) {
	document := parse(t, `{n: 1, mixed: [1, "x"], at: `+someDate+`, empty: null}`)
	for _, query := range []string{
		`{n: {$in: [1, "1"]}}`, `{mixed: "1"}`, `{absent: "1"}`, `{empty: "1"}`, `{at: {$nin: [null, "", 0]}}`, `{n: {$ne: "none"}}`, `{n: {$gt: 0.5}}`,
		`{at: {$exists: true}}`, `{mixed: {$size: 2}}`, `{$or: [{at: {$gte: "2024-01-01"}}, {at: {$gte: ISODate("2024-01-01")}}]}`,
		`{$or: [{n: {$type: "string", $gt: "5"}}, {n: 1}]}`, `{$expr: {$eq: [{$toString: "$n"}, "1"]}}`, `{$expr: {$gt: ["$at", {$toDate: "2024-01-01"}]}}`,
		`{$expr: {$gt: ["$at", null]}}`, `{$expr: {$lt: ["$at", "$$NOW"]}}`,
	} {
		Check(t, mismatch(parse(t, query), document))
		Check(t, filter.CheckExpansion(parse(t, query)))
	}
	Contains(t, fmt.Sprint(mismatch(parse(t, `{at: {$gte: "2024-01"}}`), document)), `write a value like {"$date"`)
}

func TestWhatMeltanoLeavesOfAnExpressionIsRefused(t *testing.T) {
	for expression, refused := range map[string]bool{
		`{$gt: ["otal", 100]}`: true, `{$gt: ["", 100]}`: true, `{$gt: [{$size: "tems"}, 1]}`: true, `{$lt: ["$at", "$"]}`: true, `{$lt: ["ue", "$$NOW"]}`: true,
		`{$eq: ["$.a", "$b"]}`: true, `{$eq: ["\\$total", "$b"]}`: true, `null`: true, `{$not: "one"}`: true, `{$and: ["ctive", "$b"]}`: true,
		`{$or: ["$a", {$in: ["tatus", ["a"]]}]}`: true, `{$gt: [{$year: null}, 2020]}`: true,
		`{$gt: ["$Total", 100]}`: false, `{$eq: [1, 1]}`: false, `{$lt: [{$rand: {}}, 0.1]}`: false, `{$eq: [{$getField: "a.b"}, "x"]}`: false,
		`{$eq: ["$currency", {$literal: "$"}]}`: false, `{$regexMatch: {input: "$a", regex: "\\$5"}}`: false, `"$done"`: false,
		`{$anyElementTrue: {$map: {input: "$a", in: {$eq: ["$$this", "x"]}}}}`: false,
	} {
		query := `{$or: [{$expr: ` + expression + `}]}`
		for _, err := range []error{filter.CheckExpansion(parse(t, query)), filter.CheckStageExpansion(parse(t, `{$match: `+query+`}`))} {
			if refused != strings.Contains(fmt.Sprint(err), `\$Total`) {
				t.Errorf("%s gave %v", expression, err)
			}
		}
	}
	Contains(t, fmt.Sprint(filter.CheckStageExpansion(parse(t, `{$set: {"fullDocument.a": "$"}}`))), `$\$NOW`)

	texts := filter.ExpressionTexts(parse(t, `{$expr: {$ne: ["$paid", "otal"]}}`))
	Contains(t, fmt.Sprint(filter.CheckCutFields(texts, []string{"paid", "Total"})), "left of $Total")
	Check(t, filter.CheckCutFields(texts, []string{"total", "otal"}))
}
