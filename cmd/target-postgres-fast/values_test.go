package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

func TestValuesThatStockGetsWrong(t *testing.T) {
	w := newWarehouse(t)
	w.load(
		schema("t", idAndText+`,"o":{"type":["object","null"]},"at":{"type":"string","format":"date-time"},"list":{"type":"array","items":{"type":"string"}}`, "id"),
		record("t", `{"id":1,"o":null,"at":"2024-01-01T01:30:00.123456789+02:00"}`),
		record("t", `{"id":2,"v":"a\u0000b\ud800","o":{"k\u0000":[{"x":"\udc00\\u0000\ud83d\ude00"}]},"at":"+12345-01-01T00:00:00Z","list":["\u0000"]}`),
	).ok()
	w.Has(`select v, o, at, list from t order by id`,
		`NULL|NULL|2023-12-31 23:30:00.123456|NULL`, `a�b�|{"k�": [{"x": "�\\u0000😀"}]}|12345-01-01 00:00:00|{�}`)
}

func TestMetadataIsStampedOnRecordsAndOnRowsOfBatches(t *testing.T) {
	w := newWarehouse(t)
	w.load(schema("t", idAndText, "id"),
		versioned("t", 7, `{"id":1,"_sdc_table_version":99,"_sdc_sequence":5}`), record("t", `{"id":2,"_sdc_table_version":99}`),
		batch(t, "t", `{"id":3,"_sdc_table_version":7,"_sdc_extracted_at":"2020-01-01T00:00:00Z"}`, `{"id":4}`), activate("t", 7)).ok()
	w.Has(`select _sdc_table_version, _sdc_extracted_at, _sdc_deleted_at is not null from t order by id`,
		"7|2024-05-06 07:08:09.101112|f", "NULL|NULL|t", "7|2020-01-01 00:00:00|f", "NULL|NULL|t")
	w.Has(`select count(*) from t where _sdc_batched_at = _sdc_received_at and _sdc_sequence >= _sdc_sync_started_at
		and _sdc_sequence = floor(extract(epoch from _sdc_received_at) * 1000) and _sdc_received_at <= now() at time zone 'UTC'`, "4")
}

func TestBatchFilesMayBeCompressedEmptyOrOddlyNamed(t *testing.T) {
	w := newWarehouse(t)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprintln(packer, `{"id":1}`)
	Check(t, packer.Close())
	file := func(compression, uri string) string {
		return string(singer.BatchMessage("t", singer.Encoding{Format: "jsonl", Compression: compression}, uri))
	}
	w.load(schema("t", idAndText, "id"), file("gzip", "file://"+TempFile(t, "a.gz", packed.String())), batch(t, "t"),
		file("none", (&url.URL{Scheme: "file", Path: TempFile(t, "a b#c", `{"id":2}`)}).String()), file("", "file://"+TempFile(t, "a%20b", `{"id":3}`))).ok()
	w.Has(`select id from t order by id`, "1", "2", "3")
	w.load(schema("t", idAndText, "id"), file("gzip", "file://"+TempFile(t, "cut.gz", packed.String()[:packed.Len()-4]))).fails(1, "cut.gz", "unexpected EOF")
}

func TestNarrowColumnsAreWidened(t *testing.T) {
	w := newWarehouse(t)
	columns := []struct{ name, was, held, declared, value, becomes, holds string }{
		{"a", "smallint", "1", `"integer"`, `40000`, "bigint", "1 40000"},
		{"b", "bigint", "1", `"integer"`, `9223372036854775808`, "numeric", "1 9223372036854775808"},
		{"c", "bigint", "1", `"number"`, `7.49`, "numeric", "1 7.49"},
		{"d", "bigint", "1", `"string"`, `"007"`, "text", "1 007"},
		{"e", "numeric(4,2)", "1", `"number"`, `0.125`, "numeric", "1.00 0.125"},
		{"f", "varchar(2)", "ab", `"string"`, `"ab "`, "text", "ab ab "},
		{"g", "double precision", "0.30000000000000004", `"number"`, `0.10000000000000000001`, "numeric", "0.30000000000000004 0.10000000000000000001"},
		{"h", "boolean", "true", `["boolean","integer"]`, `2`, "text", "true 2"},
		{"i", "date", "2020-01-01", `"string","format":"date-time"`, `"2020-01-01T10:00:00Z"`, "timestamp without time zone", "2020-01-01 00:00:00 2020-01-01 10:00:00"},
		{"j", "bigint[]", "{1}", `"array","items":{"type":"number"}`, `[1.5]`, "numeric[]", "{1} {1.5}"},
		{"k", "text[]", "{a}", `["array","object"]`, `{"a":1}`, "jsonb", `["a"] {"a": 1}`},
		{"l", "timestamp(0)", "2020-01-01", `"string","format":"date-time"`, `"2020-01-01T00:00:00.5"`, "timestamp without time zone", "2020-01-01 00:00:00 2020-01-01 00:00:00.5"},
		// These hold their values as they are.
		{"m", "bigint", "1", `"number"`, `2.0`, "bigint", "1 2"},
		{"n", "double precision", "1", `"number"`, `0.1`, "double precision", "1 0.1"},
		{"o", "text", "a", `"object"`, `{"a":1}`, "text", `a {"a":1}`},
		{"p", "inet", "10.0.0.1/8", `"string"`, `"10.0.0.2/8"`, "inet", "10.0.0.1/8 10.0.0.2/8"},
		{"q", "timestamptz", "2020-01-01Z", `"string","format":"date-time"`, `"2020-01-01T03:00:00+02:00"`, "timestamp with time zone", "2020-01-01 00:00:00+00 2020-01-01 01:00:00+00"},
		{"r", "json", "1", `"object"`, `{"b":1}`, "json", `1 {"b":1}`},
	}
	w.Exec(`set timezone = 'GMT'; create table t (id bigint primary key); insert into t values (1)`)
	properties, fields, types := `"id":{"type":"integer"}`, `{"id":2`, []string{"id bigint"}
	for _, c := range columns {
		w.Exec(fmt.Sprintf(`alter table t add %s %s; update t set %[1]s = '%[3]s'`, c.name, c.was, c.held))
		properties, fields = properties+fmt.Sprintf(`,%q:{"type":%s}`, c.name, c.declared), fields+fmt.Sprintf(`,%q:%s`, c.name, c.value)
		types = append(types, c.name+" "+c.becomes)
	}
	Contains(t, w.load(schema("t", properties, "id"), record("t", fields+"}")).ok().stderr, `widening the column "c"`)
	w.HasTypes("t", types...)
	for _, c := range columns {
		w.Has(`select string_agg(`+c.name+`::text, ' ' order by id) from t`, c.holds)
	}
}

func TestAValueAgainstItsSchemaStopsTheRunOrMakesText(t *testing.T) {
	w := newWarehouse(t)
	lines := []string{schema("t", `"id":{"type":"integer"},"at":{"type":"string","format":"date-time"}`, "id"), record("t", `{"id":7,"at":"2023-02-29"}`)}
	w.load(lines...).fails(1, `stream "t", key 7, column "at"`, "validate_records")
	w.Config["validate_records"] = false
	w.load(lines...).ok()
	w.Has(`select at from t`, "2023-02-29")
}

func TestAViewThatBlocksWideningIsNamedAsTheCause(t *testing.T) {
	w := newWarehouse(t)
	w.Exec(`create table t (id bigint primary key, n bigint); create view v as select n from t`)
	w.load(schema("t", `"id":{"type":"integer"},"n":{"type":"number"}`, "id"), record("t", `{"id":1,"n":0.5}`)).fails(1, `key 1, column "n"`, "numeric", "used by a view")
}

func TestKeysThatPostgresTakesAsEqualAreOneRow(t *testing.T) {
	w := newWarehouse(t)
	w.Exec(`create table blank_padded (k char(9) primary key)`)
	for stream, key := range map[string]struct {
		schema string
		forms  []string
	}{
		"numbers":      {`{"type":"number"}`, []string{`%d`, `%d.00`, `%d0e-1`}},
		"integers":     {`{"type":"integer"}`, []string{`%d.0`, `%d`}},
		"times":        {`{"type":"string","format":"date-time"}`, []string{`"%d-01-01T02:00:00+02:00"`, `"%d-01-01"`}},
		"uuids":        {`{"type":"string","format":"uuid"}`, []string{`"ABCD%d-0000-0000-0000-000000000000"`, `"abcd%d000000000000000000000000"`}},
		"texts":        {`{"type":"string"}`, []string{`"\u0061%d"`, `"a%d"`}},
		"objects":      {`{"type":"object"}`, []string{`{"a":%d,"b":1}`, `{"b":1.0,"a":%d}`}},
		"blank_padded": {`{"type":"string"}`, []string{`"%d "`, `"%d"`}},
	} {
		lines := []string{schema(stream, `"k":`+key.schema+`,"form":{"type":"integer"},"pad":{"type":"string"}`, "k")}
		for n := 1000; n < 1200; n++ {
			for i, form := range key.forms {
				lines = append(lines, record(stream, fmt.Sprintf(`{"k":`+form+`,"form":%d,"pad":%q}`, n, i, strings.Repeat(padding, 10))))
			}
		}
		w.load(lines...).ok()
		w.Has(`select count(*), min(form) from `+stream, fmt.Sprint("200|", len(key.forms)-1))
	}
}

func TestNamesStayText(t *testing.T) {
	w := newWarehouse(t)
	const odd = `a"; drop table t; '$1 %s \`
	long := strings.Repeat("é", 40)
	properties := fmt.Sprintf(`%s:{"type":"string"},"%s1":{"type":"string"},"%[2]s2":{"type":"string"}`, singer.Quote(odd), long)
	for range 2 {
		var lines []string
		for _, stream := range []string{odd, long + "1", long + "2"} {
			fields := fmt.Sprintf(`{%s:%[1]s,"%s1":"%s","%[2]s2":"two"}`, singer.Quote(odd), long, strings.Repeat(padding, 200))
			lines = append(lines, schema(stream, properties, odd), versioned(stream, 1, fields), activate(stream, 1))
		}
		w.load(lines...).ok()
	}
	tables := w.dump()
	Equal(t, 3, len(tables))
	for _, lines := range tables {
		Equal(t, odd+"|text|t", lines[0])
		Contains(t, lines[len(lines)-1], "drop table t", "x,two,")
	}
}

func TestWithNoDefaultSchemaTheStreamNamesOne(t *testing.T) {
	w := newWarehouse(t, Object{"default_target_schema": ""})
	w.load(schema(w.Schema+"-t", idAndText), record(w.Schema+"-t", `{"id":1}`), schema(w.Schema, idAndText), record(w.Schema, `{"id":2}`)).ok()
	w.Has(`select id from t union all select id from public.`+w.Schema, "1", "2")
}
