package main

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

func TestBadInputEndsTheRunWithWhatCameBeforeCommitted(t *testing.T) {
	t.Parallel()
	file := func(format, uri string) string {
		return string(singer.BatchMessage("t", singer.Encoding{Format: format}, uri))
	}
	for _, bad := range []struct{ line, says string }{
		{`{"type":"RECORD","stream":"t","record":{"id":2,"v":"private`, "line 4 is cut short"},
		{`{"type":"RECORD","stream":"t","record":{"id":2,"v":"private` + state(2), "line 4 is not a JSON object"},
		{record("t", "{\"id\":2,\"v\":\"\xff\"}"), "line 4 is not UTF-8"},
		{record("other", `{"id":2}`), `line 4: stream "other": a RECORD came before its SCHEMA`},
		{activate("other", 1), "came before its SCHEMA"},
		{batch(t, "other"), "a BATCH came before its SCHEMA"},
		{record("t", `{"v":"private"}`), `stream "t": a record has no value for its key "id"`},
		{record("t", `{"id":null}`), `no value for its key "id"`},
		{record("t", `{"id":2,"_sdc_deleted_at":"private"}`), `key 2, column "_sdc_deleted_at"`},
		{record("t", `[]`), `needs an object as its "record"`},
		{`{"type":"GREETING"}` + "\n", `type "GREETING" is unknown`},
		{`{"type":"SCHEMA","stream":"u","schema":{}}` + "\n", `"properties"`},
		{schema("u", idAndText, "nope"), `the key "nope" is not among the columns`},
		{schema("u-", idAndText), "the last hyphen"},
		{schema("fine", idAndText) + schema("u", `"ctid":{}`), `line 5: stream "u": preparing the table`},
		{file("parquet", "file:///none"), `format "parquet" cannot be loaded`},
		{file("jsonl", "s3://bucket/file"), "s3:// cannot be loaded"},
		{file("jsonl", "file://"+t.TempDir()+"/gone"), "gone: no such file"},
		{batch(t, "t", `{"id":1}`, `{"v":"private"}`), `batch.jsonl: line 2: stream "t": a record has no value`},
	} {
		w, after := warehouseOn(t, securePostgres(t).Postgres), ""
		if strings.HasSuffix(bad.line, "\n") {
			after = record("t", `{"id":3}`) + state(3)
		}
		ended := w.load(schema("t", idAndText, "id"), record("t", `{"id":1}`), state(1), bad.line, after).fails(1, bad.says)
		Equal(t, `{"n":1}`+"\n", ended.stdout)
		Lacks(t, ended.stderr, "private")
		w.Has(`select id from t`, "1")
		Check(t, w.Admin.Close(t.Context()))
	}
}

func TestARefusedRowIsNamedByStreamKeyAndColumn(t *testing.T) {
	t.Parallel()
	var incompressible string
	for range 600 {
		incompressible += rand.Text()
	}
	for _, refusal := range []struct{ table, fields, says string }{
		{`alter table t add check (v !~ 'private')`, `"v":"private"`, `key "bad", column "v"`},
		{`alter table t alter v set not null`, `"o":{"a":"private"}`, `key "bad", column "v"`},
		{`create unique index on t (v) where v = 'twice'; insert into t (k, v) values ('first', 'twice')`, `"v":"twice"`, `key "bad", column "v"`},
		{``, `"v":"private","o":{"a":1e999999}`, `key "bad", column "o"`},
		{``, `"v":"private","o":{"a":NaN}`, `key "bad", column "o"`},
		{``, `"k":"` + incompressible[:4000] + `"`, `column "k"`},
		{``, `"k":"` + incompressible + `"`, `column "k"`},
	} {
		w := warehouseOn(t, securePostgres(t).Postgres)
		w.Exec(`create table t (k text primary key, v text, o jsonb);` + refusal.table)
		lines := []string{schema("other", idAndText), schema("t", `"k":{"type":"string"},"v":{"type":"string"},"o":{"type":"object"}`, "k")}
		for n := range 300 {
			if lines = append(lines, record("t", fmt.Sprintf(`{"k":"%d","v":%q}`, n, padding))); n == 200 {
				lines = append(lines, record("t", `{"k":"bad",`+refusal.fields+`}`), state(1))
			}
		}
		ended := w.load(lines...).fails(1, `stream "t"`, refusal.says, "PostgreSQL refuses the row")
		Equal(t, "", ended.stdout)
		Lacks(t, ended.stderr, "private")
	}
}

// A trigger stands in for the disk: it raises the error that a full one gives.
func TestAFullDiskEndsTheRunWithNoFurtherState(t *testing.T) {
	w := newWarehouse(t)
	loader := w.open()
	loader.send(schema("t", idAndText, "id"), records("t", 0, 10), state(1))
	loader.confirms(1)
	w.Exec(`create function no_room() returns trigger language plpgsql as
		$$ begin raise disk_full using message = 'could not extend file: No space left on device'; end $$;
		create trigger no_room before insert on t execute function no_room()`)
	loader.send(records("t", 10, 200), state(2))
	Equal(t, `{"n":1}`+"\n", loader.wait().fails(1, `stream "t"`, "No space left on device").stdout)
	w.Has(`select count(*) from t`, "10")
}

func TestSettingsThatCannotBeHonouredAreRefusedByName(t *testing.T) {
	t.Parallel()
	for says, settings := range map[string]Object{
		"stream_maps":               {"stream_maps": Object{"t": Object{"v": nil}}},
		"flattening_enabled":        {"flattening_enabled": true},
		"load_method: overwrite":    {"load_method": "overwrite"},
		"add_record_metadata":       {"add_record_metadata": false},
		`nearest is "hard_delete"`:  {"hard_deletes": true},
		"ssh_tunnel":                {"ssh_tunnel": Object{"enable": true}},
		"sqlalchemy_url":            {"sqlalchemy_url": "mysql://user:hunter22@127.0.0.1:1/db"},
		"ssl_certificate_authority": {"ssl_enable": true, "ssl_certificate_authority": t.TempDir() + "/none"},
	} {
		Lacks(t, warehouseOn(t, securePostgres(t).Postgres, settings).load().fails(2, says).stderr, "hunter22")
	}
}

func TestTheCommandLine(t *testing.T) {
	w := newWarehouse(t)
	run := func(environment []string, arguments ...string) result {
		cmd := exec.Command(ours(t), arguments...)
		cmd.Dir, cmd.Env = t.TempDir(), environment
		return start(t, cmd).finish()
	}
	Contains(t, run(nil, "--version").ok().stdout, "target-postgres-fast ")
	Contains(t, run(nil, "--help").ok().stdout, "TARGET_POSTGRES_FAST_*", "--input")
	Contains(t, run(nil, "--about").ok().stdout, "hard_delete (boolean")
	run(nil, "--discover").fails(2, "--discover", "see --help")

	input := TempFile(t, "messages", schema("t", idAndText, "id")+"\r\n"+record("t", `{"id":1,"extra":2}`)+state(1)+`{"type":"STATE","value":{ }}`)
	ended := run([]string{
		"TARGET_POSTGRES_SQLALCHEMY_URL=" + w.Server.URL(), "TARGET_POSTGRES_DEFAULT_TARGET_SCHEMA=loses", "TARGET_POSTGRES_FAST_DEFAULT_TARGET_SCHEMA=" + w.Schema,
		`MELTANO_EXTRACT_STREAM_MAPS={"t.v": null}`,
	}, "--config", TempFile(t, "config.json", Object{}), "--config", "ENV", "--input", input).ok()
	Equal(t, `{"n":1}`+"\n", ended.stdout)
	Contains(t, ended.stderr, `"extra" is not in the SCHEMA`, `METRIC: {"type":"counter","metric":"record_count","value":1,"tags":{"stream":"t"}}`)
	w.Has(`select id from t`, "1")
}
