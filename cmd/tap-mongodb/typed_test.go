package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

const (
	inferred = `{"replication_method": "LOG_BASED", "document_layout": "flat", "infer_schema": true, "hash_key": "key"}`
	nested   = `{"flattening_enabled": true, "flattening_max_depth": 3}`
)

// fill adds documents with integer ids from first on, and the fields that the text gives.
func (l *load) fill(first, count int, fields string) {
	documents := make([]any, count)
	for i := range documents {
		documents[i] = fmt.Sprintf(`{"_id": %d, %s}`, first+i, fields)
	}
	l.source.Insert("c", documents...)
}

func TestNoNumberIsRoundedAndSumsAreTheSources(t *testing.T) {
	eachLoader(t, inferred, func(_ *testing.T, l *load) {
		l.fill(0, 1100, `"price": 10, "total": {"$numberDecimal": "0.10"}, "count": {"$numberLong": "3"}`)
		l.run()
		l.source.Update("c", `{"_id": 0}`, `{"$set": {"price": 7.49, "count": 0.5}}`)
		l.fill(1100, 1, `"price": 0.49, "count": 1e16`)
		l.fill(1101, 1, `"price": {"$numberLong": "9007199254740993"}`)
		l.run()
		for _, again := range []func(){func() { l.run() }, l.refresh} {
			again()
			l.table.Has(`select sum(price), sum(total), sum(count), sum(count__number), sum(price__integer) from c`,
				"10997.98|110.00|10000000000003297|0.5|9007199254740993")
		}
	})
}

func TestARetiredColumnIsEmptied(t *testing.T) {
	t.Parallel()
	for name, retire := range map[string]func(*load){
		"excluded": func(l *load) { l.set(`{"collections": {"c": {"exclude_fields": ["ssn", "person", "born"]}}}`) },
		"hashed":   func(l *load) { l.set(`{"collections": {"c": {"hash_fields": ["ssn", "person", "born"]}}}`) },
		"mapped":   func(l *load) { l.set(`{"stream_maps": {"c": {"ssn": "md5(str(ssn))", "person": null, "born": null}}}`) },
		"deselected": func(l *load) {
			l.discover(selecting(func(column string) bool { return column == "open" || column == "_overflow" }))
		},
		"unselected": func(l *load) { l.discover(selecting(func(column string) bool { return column == "open" })) },
	} {
		for _, stateless := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", full refresh ", stateless), func(t *testing.T) {
				l := newLoad(t, map[bool]string{false: fast, true: stock}[stateless], inferred)
				l.set(nested)
				l.fill(0, 3, `"open": 1, "ssn": "SECRET", "person": {"name": "SECRET"}, "born": {"$date": "1987-01-01T00:00:00Z"}`)
				l.fill(3, 1, `"open": 1, "ssn": ["SECRET"]`)
				l.run()
				if !stateless {
					l.source.Delete("c", `{"_id": 1}`)
				}
				if retire(l); stateless {
					l.refresh()
				} else {
					Contains(t, l.run().Log, "retiring the column", `"metric":"columns_retired"`)
				}
				if stateless && name == "unselected" { // only the merged state knows the other columns
					l.run()
				}
				l.holdsNowhere("SECRET")
				l.holdsNowhere("1987-")
				l.table.Has(`select count(open) = count(*) from c where _sdc_deleted_at is null`, "t")
			})
		}
	}
}

func TestAnotherLayoutOrDeclarationEmptiesTheOldColumns(t *testing.T) {
	eachLoader(t, `{}`, func(_ *testing.T, l *load) {
		l.fill(0, 1, `"a": "first", "b": "second"`)
		l.run()
		l.set(`{"document_layout": "flat"}`)
		l.discover(declaring(`{"a": {"type": "string"}}`))
		l.run()
		l.discover(declaring(`{"b": {"type": "string"}}`))
		l.run()
		l.table.Has(`select document is null or document = 'null', a, b from c`, "t|NULL|second")
		l.set(`{"document_layout": "object"}`)
		l.catalog = ""
		l.run()
		l.table.Has(`select document->>'a', a, b from c`, "first|NULL|NULL")
	})
}

func TestANewFieldGetsItsColumnAndItsOlderRows(t *testing.T) {
	t.Parallel()
	for _, method := range []string{`{}`, `{"replication_method": "FULL_TABLE"}`, `{"replication_method": "INCREMENTAL", "collections": {"c": {"replication_key": "at"}}}`} {
		t.Run(method, func(t *testing.T) {
			l := newLoad(t, fast, inferred)
			l.set(method)
			l.fill(0, 2500, `"zip": 1, "at": {"$date": "2020-01-01T00:00:00Z"}`)
			l.source.Update("c", `{"_id": 1200}`, `{"$set": {"middle": true}}`)
			l.run()
			l.table.Has(`select _id from c where middle`, "1200")

			l.source.Update("c", `{"_id": {"$in": [1300, 1400]}}`, `{"$set": {"refund": 2.5, "zip": "N1", "at": {"$date": "2021-01-01T00:00:00Z"}}}`)
			Contains(t, l.run().Log, "4 values went to _overflow; the next run adds columns for refund, zip", `"metric":"overflow_count"`)
			l.table.Has(`select distinct _overflow from c where zip is null`, `{"zip": "N1", "refund": 2.5}`)
			out := l.run()
			Contains(t, out.Log, "adding the columns refund, zip__text", `"metric":"columns_added"`)
			l.table.Has(`select _id, refund, zip, zip__text, _overflow from c where refund is not null order by 1`, "1300|2.5|NULL|N1|NULL", "1400|2.5|NULL|N1|NULL")
			if !strings.Contains(method, "FULL_TABLE") {
				Equal(t, []string{"1300", "1400"}, out.Column("object_id"))
				Equal(t, 0, len(l.run().Records()))
			}

			l.source.Update("c", `{"refund": 2.5}`, `{"$unset": {"refund": 1}, "$set": {"at": {"$date": "2022-01-01T00:00:00Z"}}}`)
			l.run()
			l.table.Has(`select count(refund), count(*) from c where _sdc_deleted_at is null`, "0|2500")
		})
	}
}

func TestNoColumnIsAddedWhereSingleFieldsAreSelected(t *testing.T) {
	l := newLoad(t, fast, inferred)
	l.fill(0, 1, `"a": 1, "b": "SECRET"`)
	l.discover(selecting(func(column string) bool { return column == "a" }))
	l.run()
	l.fill(1, 1, `"a": "text", "later": "SECRET"`)
	l.run()
	l.discover(selecting(func(column string) bool { return column == "a" }))
	Lacks(t, l.run().Log, "new snapshot")
	l.table.HasTypes("c", "replication_key text", "object_id text", "a numeric", "_overflow jsonb", "a__text text")
	l.table.Has(`select a, a__text from c order by object_id`, "1|NULL", "NULL|text")
	l.holdsNowhere("SECRET")
}

func TestEveryFieldGetsAColumnUnderASafeName(t *testing.T) {
	eachLoader(t, inferred, func(_ *testing.T, l *load) {
		l.set(nested)
		long := strings.Repeat("long", 16)
		l.fill(0, 1, `"first-name": "a", "größe": "b", "address line 2": "c", "name": "d", "Name": "e", "namespace": "f", "xmin": "g", "a.b": "h", "a": {"b": "i"},
			"`+long+`": {"x": "j", "y": "k"}, "list": [1], "by_day": {"2024-01-01": 1}, "o": {"p": {"q": {"deep": {"r": 1}}}}, "none": null`)
		l.run()
		l.table.Has(`select first_name, grosse, address_line_2, name, field_namespace, field_xmin, a_b, a__b, list, by_day, o__p__q__deep, namespace__collection from c`,
			`a|b|c|d|f|g|h|i|[1]|{"2024-01-01": 1}|{"r": 1}|c`)
		l.table.Has(`select count(*) from c, jsonb_each_text(to_jsonb(c)) where value in ('e', 'j', 'k')`, "3")
		l.table.Has(`select coalesce(_overflow, 'null') from c`, "null")
	})
}

func TestEachDeclaredLeafFitsOrOverflowsByItself(t *testing.T) {
	l := newLoad(t, stock, `{"document_layout": "flat"}`)
	l.set(nested)
	l.fill(0, 1, `"customer": {"name": "Ada", "zip": 1, "spent": {"$numberDecimal": "1.50"}, "vip": true}`)
	declare := declaring(`{"customer": {"type": "object", "properties": {"name": {"type": "string"}, "zip": {"type": "string"}, "spent": {"type": "number"}}}}`)
	l.discover(declare)
	l.run()
	l.table.Has(`select customer__name, customer__zip, customer__spent, _overflow from c`, `Ada|NULL|1.50|{"customer":{"zip":1,"vip":true}}`)

	l.set(`{"infer_schema": true, "stream_maps": {"c": {"shout": "customer.name.upper()"}}}`)
	l.discover(declare)
	l.run()
	l.table.Has(`select customer__name, customer__zip__number, customer__spent, customer__vip, shout from c`, `Ada|1|1.50|t|ADA`)
}

func TestAMapThatChangesAColumnsTypeWritesToASibling(t *testing.T) {
	l := newLoad(t, stock, inferred)
	l.fill(0, 1, `"born": {"$date": "1987-01-01T00:00:00Z"}`)
	l.run()
	l.set(`{"stream_maps": {"c": {"born": "md5(born)"}}}`)
	l.run()
	l.run()
	l.table.Has(`select born, length(born__text) from c`, "NULL|32")
}

func TestDocumentsWhoseKeysAllDifferStayWithinTheLimits(t *testing.T) {
	l := newLoad(t, fast, inferred)
	l.set(nested)
	write := func(first int) {
		documents := make([]any, 3000)
		for i := range documents {
			key := fmt.Sprint("key", first+i)
			documents[i] = bson.M{"_id": first + i, key: strings.Repeat("x", 23), "shared": 1, "map": bson.M{key: 1}}
		}
		l.source.Insert("c", documents...)
	}
	write(0)
	l.run()
	write(3000)
	l.run()
	Equal(t, 0, len(l.run().Records()))
	l.table.Has(`select count(shared), count(map), count(_overflow) from c`, "6000|6000|5683")
	Equal(t, true, len(l.state) < 20_000)

	full := bson.M{}
	for i := range 400 {
		full[fmt.Sprint("key", i)] = strings.Repeat("x", 23)
	}
	l.source.Update("c", `{"_id": 0}`, bson.M{"$set": full})
	l.run()
	l.table.Has(`select key1 = key316 from c where object_id = '0'`, "t")
}

// The file holds what the release with state format 1 wrote for these three documents.
func TestATableFromFormat1GoesOnWithNoValueRounded(t *testing.T) {
	l := newLoad(t, stock, `{"document_layout": "flat", "infer_schema": true}`)
	l.fill(0, 3, `"price": 10, "score": 0.5, "total": {"$numberDecimal": "1.50"}, "first-name": "Ada"`)
	messages, err := os.ReadFile("../../testdata/messages-format-1-inferred.jsonl")
	Check(t, err)
	l.state = l.deliver(strings.ReplaceAll(string(messages), `"released"`, `"`+l.source.Name()+`"`))
	l.state = strings.Replace(l.state, gjson.Get(l.state, "bookmarks.c.uuid").Str, "", 1) // the collection is made anew here

	l.source.Update("c", `{"_id": 0}`, `{"$set": {"price": 7.49}}`)
	l.fill(3, 1, `"price": 0.49`)
	l.discover(func(*singer.Entry) {})
	l.run()
	l.table.Has(`select sum(price), sum(price__number), sum(score), min(total), count(first_name) from c`, "20|7.98|1.5|1.50|3")
}

func TestMeltanoAddsAndEmptiesColumnsWithItsCatalogCacheOnOrOff(t *testing.T) {
	t.Parallel()
	for _, cached := range []bool{false, true} {
		t.Run(fmt.Sprint("cached ", cached), func(t *testing.T) {
			l := newLoad(t, fast, inferred)
			run, tap := l.underMeltano()
			tap["use_cached_catalog"] = cached
			l.fill(0, 2, `"ssn": "SECRET", "gone": "STALE"`)
			run()
			l.fill(2, 1, `"tax-id": "SECRET"`)
			run()
			run()
			l.table.Has(`select count(ssn), count(tax_id) from c`, "2|1")
			l.source.Update("c", `{}`, `{"$unset": {"gone": 1}}`)
			tap["select"] = []string{"*.*", "!c.ssn", "!c.tax_id"}
			run("--full-refresh")
			l.holdsNowhere("SECRET")
			run()
			l.holdsNowhere("STALE")
		})
	}
}

func TestViewsAndTimeSeriesGetColumnsToo(t *testing.T) {
	l := newLoad(t, fast, inferred)
	l.fill(0, 1200, `"n": 1, "list": [1]`)
	l.source.Command(`{"create": "seen", "viewOn": "c", "pipeline": []}`)
	l.source.Command(`{"create": "series", "timeseries": {"timeField": "at"}}`)
	l.source.Insert("series", `{"at": {"$date": "2020-01-01T00:00:00Z"}, "email": "SECRET"}`)
	l.run()
	l.table.Exec(l.tap("--views").ok().stdout)
	l.table.Has(`select sum(n), (select count(at) from series), (select sum(value) from seen__list) from seen`, "1200|1|1200")
	l.set(`{"collections": {"series": {"exclude_fields": ["Email"]}}}`)
	l.tap().fails(2, "Email")
}

func TestAMapSeesAFieldsValueWhicheverColumnHoldsIt(t *testing.T) {
	l := newLoad(t, stock, inferred)
	l.set(nested)
	l.set(`{"stream_maps": {"c": {"__filter__": "n > 1 and not _.get('private')", "postcode": "zip", "zip": null, "phone": "md5(str(phone))", "o__s": null}}}`)
	l.fill(0, 1, `"n": {"$numberLong": "5"}, "zip": 1234, "phone": 123, "o": {"s": "SECRET"}`)
	l.fill(1, 1, `"n": 7.5, "zip": "AB1", "phone": "+47", "o": [{"s": "SECRET", "t": 1}]`)
	l.run()
	l.fill(2, 1, `"n": 2, "private": true`)
	l.fill(3, 1, `"n": 2, "zip": true, "phone": false`)
	l.run()
	l.run()
	l.table.Has(`select _id, postcode, postcode__text, postcode__boolean, length(phone), o__array from c order by 1`,
		"0|1234|NULL|NULL|32|null", `1|NULL|AB1|NULL|32|[{"t": 1}]`, "3|NULL|NULL|t|32|null")
	l.holdsNowhere("SECRET")
}

func TestSelectExcludesAColumnThatTheCatalogLacksOrNamesOtherwise(t *testing.T) {
	l := newLoad(t, fast, inferred)
	l.fill(0, 2500, `"a": 1`)
	l.source.Update("c", `{"_id": 1200}`, `{"$set": {"tax-id": "SECRET", "name": "SECRET"}}`)
	cmd := l.command("")
	cmd.Env = append(os.Environ(), `MELTANO_EXTRACT__SELECT=["*.*", "!c.tax_id", "!c.name_e5e81c"]`)
	first := execute(t, cmd).ok()
	Lacks(t, first.stdout, "SECRET")
	again := l.command(l.deliver(first.stdout))
	again.Env = cmd.Env
	Equal(t, 0, len(execute(t, again).output().Records()))
}
