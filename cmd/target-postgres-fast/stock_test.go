package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

// dump returns every table's columns, keys and rows. It leaves out the times of
// loading, and reads a JSON null as NULL, which docs/loader.md lists as differences.
func (w *warehouse) dump() map[string][]string {
	tables := map[string][]string{}
	for _, name := range w.Rows(`select tablename from pg_tables where schemaname = current_schema()`) {
		table := pgx.Identifier{name}.Sanitize()
		oid := "$name$" + table + "$name$::regclass"
		values := w.Rows(`select case
				when attname = '_sdc_deleted_at' then 'case when _sdc_deleted_at > ''2025-01-01'' then ''infinity'' else _sdc_deleted_at end'
				when atttypid = 'jsonb'::regtype then format('nullif(%I, ''null'')', attname) else quote_ident(attname) end
			from pg_attribute where attrelid = ` + oid + ` and attnum > 0 and attname !~ '^_sdc_(received|batched|sequence|sync)' order by attnum`)
		tables[name] = slices.Concat(
			w.Rows(`select attname, format_type(atttypid, atttypmod), attnotnull from pg_attribute where attrelid = `+oid+` and attnum > 0 order by attnum`),
			w.Rows(`select conname, pg_get_constraintdef(oid) from pg_constraint where conrelid = `+oid+` order by 1`),
			w.Rows(`select row(`+strings.Join(values, ", ")+`)::text from `+table+` order by 1`))
	}
	return tables
}

// sample is a property's schema, and values that both loaders take for it.
type sample struct {
	schema string
	values []string
}

var (
	someTexts   = []string{`""`, `"plain"`, `"tab\tline\nback\\slash \"q\" 'a'"`, `"Grüße 日本 \ud83d\ude00 😀"`, `"\\N"`, `"NULL"`, `"{a,b}"`, `"\\u0000"`}
	someNumbers = []string{`0`, `-0.0`, `1.50`, `-7.49`, `1e3`, `1.5E-7`, `12345678901234567890123.000000000000000000001`, `0.00001`, `10000`, `9999.9999`}
	someObjects = []string{`{}`, `{"a":1,"a":2}`, `{"b":[1.10,null,{"c":"\u00e9\n"}],"a":12345678901234567890}`}

	samples = []sample{
		{`{"type":["string","null"],"maxLength":99}`, someTexts},
		{`{"type":["string","null"],"format":"email"}`, someTexts},
		{`{"type":["integer","null"]}`, []string{`0`, `-1`, `9223372036854775807`, `-9223372036854775808`}},
		{`{"type":["integer","null"],"minimum":-32768,"maximum":32767}`, []string{`-32768`, `32767`}},
		{`{"type":["integer","null"],"minimum":0,"maximum":32768}`, []string{`0`, `32768`}},
		{`{"type":["integer","null"],"minimum":0}`, []string{`5`}},
		{`{"type":["integer","null"],"x-sql-datatype":"smallint"}`, []string{`5`}},
		{`{"type":["number","null"]}`, someNumbers},
		{`{"type":["string","null"],"format":"x-singer.decimal"}`, []string{`"1.50"`, `"-3e2"`}},
		{`{"type":["string","null"],"format":"x-singer.decimal","precision":6,"scale":2}`, []string{`"1.5"`, `"-9999.99"`}},
		{`{"type":["null","boolean"]}`, []string{`true`, `false`}},
		{`{"type":["string","null"],"format":"date-time"}`, []string{`"2024-02-29T23:59:59.999999Z"`, `"0001-01-01T00:00:00+00:00"`, `"9999-12-31 23:59:59"`, `"1999-12-31"`, `"1969-07-20T20:17:40.5Z"`}},
		{`{"type":["string","null"],"format":"date"}`, []string{`"2024-02-29"`, `"1066-10-14"`}},
		{`{"type":["string","null"],"format":"time"}`, []string{`"00:00:00"`, `"23:59:59.25"`}},
		{`{"type":["string","null"],"format":"uuid"}`, []string{`"0B7E2A54-9F1C-4D3E-8A6B-112233445566"`}},
		{`{"type":["string","null"],"contentEncoding":"base16"}`, []string{`"0xdeadBEEF"`, `"abc"`, `""`}},
		{`{"type":["object","null"],"properties":{"x":{"type":"string"}}}`, someObjects},
		{`{"type":["array","null"]}`, []string{`[]`, `[1,"a",[null]]`}},
		{`{"type":["array","null"],"items":{"type":["string","null"]}}`, []string{`[]`, `[null,` + strings.Join(someTexts, ",") + `]`}},
		{`{"type":["array","null"],"items":{"type":"string","format":"date-time"}}`, []string{`["2024-01-01T00:00:00+02:00"]`}},
		{`{"type":["array","null"],"items":{"type":"integer"}}`, []string{`[ 1 , -2 ]`}},
		{`{"type":["array","null"],"items":{"type":"number"}}`, []string{`[1.5,2.25]`}},
		{`{"type":["array","null"],"items":{"type":"boolean"}}`, []string{`[true,false]`}},
		{`{"type":["array","null"],"items":{"type":"object"}}`, []string{`[` + strings.Join(someObjects, ",") + `]`}},
		{`{"type":["array","null"],"items":{}}`, []string{`[1,"a",{"b":2},null]`}},
		{`{"type":["string","object","null"]}`, slices.Concat(someTexts, someObjects)},
		{`{"type":["string","integer","null"],"format":"uuid"}`, []string{`"a"`, `"007"`}},
		{`{"type":["integer","number","null"]}`, someNumbers},
		{`{"type":["boolean","integer","null"]}`, []string{`4`}},
		{`{"anyOf":[{"type":"null"},{"type":"string","format":"date-time"},{"type":"string"}]}`, []string{`"2024-01-02T03:04:05Z"`}},
		{`{}`, someTexts},
	}
)

// everyType is written out: each value of each sample, in a table whose names need quotes.
func everyType() (lines []string) {
	const stream = `db-Odd "Name".x`
	properties := []string{`"Key b":{"type":"string"}`, `"_sdc_deleted_at":{"type":["string","null"]}`, `"select":{"type":"integer"}`}
	for i, s := range samples {
		properties = append(properties, fmt.Sprintf(`"c%d":%s`, i, s.schema))
	}
	lines = append(lines, schema(stream, strings.Join(properties, ","), "select", "Key b"))
	for row := range 12 {
		fields := fmt.Sprintf(`{"Key b":"k","select":%d,"undeclared":1`, row)
		for i, s := range samples {
			fields += fmt.Sprintf(`,"c%d":%s`, i, append(slices.Clip(s.values), "null")[min(row, len(s.values))])
		}
		lines = append(lines, record(stream, fields+"}"))
	}
	return lines
}

// randomRuns returns the messages of consecutive runs. Columns are added between
// runs, and batches come before RECORDs, as target-postgres needs to keep the order.
func randomRuns(t *testing.T, seed, runs int) [][]string {
	r, messages := NewRandom(seed), make([][]string, runs)
	for s := range 4 {
		stream, keys := fmt.Sprintf("seed%d_%d", seed, s), [][]string{{"id"}, {"name", "id"}, {"name"}, nil}[s]
		properties, columns, version := `"id":{"type":"integer"},"name":{"type":"string"}`, []sample{}, 1
		row := func(more string) string {
			fields := []string{fmt.Sprintf(`"id":%d`, r.IntN(25)), `"name":` + Pick(r, someTexts...)}
			for i, column := range columns {
				if r.IntN(5) > 0 {
					fields = append(fields, fmt.Sprintf(`"c%d":%s`, i, Pick(r, append(slices.Clip(column.values), "null")...)))
				}
			}
			r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
			return "{" + strings.Join(fields, ", ") + more + "}"
		}
		for run := range runs {
			for range 1 + r.IntN(4) {
				columns = append(columns, Pick(r, samples...))
				properties += fmt.Sprintf(`,"c%d":%s`, len(columns)-1, columns[len(columns)-1].schema)
			}
			own := fmt.Sprintf(`,"_sdc_table_version":%d`, version)
			lines := []string{schema(stream, properties, keys...), batch(t, stream, row(own), row(own), row(""))}
			for range 40 {
				switch r.IntN(30) {
				case 0:
					lines = append(lines, activate(stream, version))
				case 1:
					version++
				case 2, 3:
					lines = append(lines, record(stream, row("")))
				case 4, 5:
					lines = append(lines, versioned(stream, version, row(`,"_sdc_deleted_at":"2020-01-02T03:04:05+00:00"`)))
				default:
					lines = append(lines, versioned(stream, version, row("")))
				}
			}
			messages[run] = append(messages[run], append(lines, state(100*run+s))...)
		}
	}
	return messages
}

func TestTablesEqualStocksAndTheLoadersCanBeSwapped(t *testing.T) {
	t.Parallel()
	const runs = 2
	messages := [runs][]string{everyType(), everyType()}
	for seed := range 4 {
		for run, lines := range randomRuns(t, seed, runs) {
			messages[run] = append(messages[run], lines...)
		}
	}
	load := func(programs ...string) (dumps []map[string][]string, states []any) {
		w := warehouseOn(t, securePostgres(t).Postgres, Object{"interpret_content_encoding": true})
		for run, program := range programs {
			states = append(states, JSON(lastLine(w.loadWith(program, messages[run]...).ok().stdout)))
			dumps = append(dumps, w.dump())
		}
		return dumps, states
	}
	stockFirst, stockStates := load(stock(t), ours(t))
	oursFirst, ourStates := load(ours(t), stock(t))
	Equal(t, 1+4*4, len(stockFirst[0]))
	Equal(t, stockFirst[0], oursFirst[0])
	// The second runs start from equal tables, so this compares the loaders again.
	Equal(t, stockFirst[1], oursFirst[1])
	Equal(t, stockStates, ourStates)
}

func TestOtherSettingsGiveStocksTables(t *testing.T) {
	t.Parallel()
	for _, settings := range []Object{
		{"add_record_metadata": false, "activate_version": false, "load_method": "append-only", "use_copy": true},
		{"hard_delete": true, "load_method": "upsert"},
	} {
		lines := []string{
			schema("t", idAndText+`,"_sdc_sequence":{"type":"string"},"hex":{"type":"string","contentEncoding":"base16"}`, "id"),
			versioned("t", 1, `{"id":1,"v":"old"}`), record("t", `{"id":2}`), versioned("t", 2, `{"id":3,"hex":"ab"}`), activate("t", 2),
			schema("unindexed", idAndText, "id"), record("unindexed", `{"id":1,"v":"new"}`), record("unindexed", `{"id":2}`),
		}
		var dumps []map[string][]string
		for _, program := range []string{stock(t), ours(t)} {
			w := warehouseOn(t, securePostgres(t).Postgres, settings)
			w.Exec(`create table unindexed (id bigint, v text, own text); insert into unindexed values (1, 'a', 'kept'), (1, 'b', 'kept')`)
			w.loadWith(program, lines...).ok()
			dumps = append(dumps, w.dump())
		}
		Equal(t, dumps[0], dumps[1])
	}
}

func TestEverySettingOfStockIsTakenAtItsDefault(t *testing.T) {
	w := newWarehouse(t)
	var about struct{ Settings singer.Schema }
	Check(t, json.Unmarshal([]byte(start(t, exec.Command(stock(t), "--about", "--format", "json")).finish().ok().stdout), &about))
	known := start(t, exec.Command(ours(t), "--about", "--format", "json")).finish().ok().stdout
	defaults := Object{"ssh_tunnel": Object{"enable": false, "port": 22}}
	for _, setting := range about.Settings.Properties() {
		Contains(t, known, `"`+setting.Name+`": {`)
		if value := singer.Schema(setting.Value).Keyword("default"); value.Exists() {
			defaults[setting.Name] = value.Value()
		}
	}
	maps.Copy(defaults, w.Config)
	w.Config = defaults
	w.load(schema("t", idAndText, "id"), record("t", `{"id":1}`)).ok()
	w.Has(`select id from t`, "1")
}

func TestAnotherTapLoads(t *testing.T) {
	w := newWarehouse(t)
	data := TempFile(t, "people.jsonl", `{"id": 1, "name": "Ada", "score": 1.5, "tags": ["a", "b"], "home": {"city": "London"}}
{"id": 2, "name": "Grace", "score": 2.25, "tags": [], "home": {"city": "New York"}}
{"id": 1, "name": "Ada L.", "score": 3.5, "tags": ["c"], "home": {"city": "Ockham"}}`)
	config := TempFile(t, "tap.json", Object{"path": data, "stream_name": "people", "primary_keys": []string{"id"}})
	messages := start(t, exec.Command(Tool(t, "tap-jsonl"), "--config", config)).finish().ok().stdout
	Contains(t, w.load(messages).ok().stdout, "people")
	w.Has(`select id, name, score, to_jsonb(tags), home->>'city' from people order by id`, `1|Ada L.|3.5|["c"]|Ockham`, `2|Grace|2.25|[]|New York`)
}
