package main

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func runPython(t *testing.T, arguments ...string) result {
	return execute(t, exec.Command(Tool(t, "python-tap"), arguments...))
}

func TestSwitchingFromThePythonTapKeepsStateAndTables(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		method, key string
		rows        []string
	}{
		"INCREMENTAL": {"INCREMENTAL", "", []string{"1", "2", "3"}},
		// Its first run leaves a row that only carries a token.
		"LOG_BASED by event":    {"LOG_BASED", "replication_key", []string{"", "1 insert", "2 insert", "2 update", "3 insert"}},
		"LOG_BASED by document": {"LOG_BASED", "object_id", []string{"1 insert", "2 update", "3 insert"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.Configure("tap-mongodb", Object{"add_record_metadata": true, "datetime_conversion": "datetime"})
			p.Command(`{"create": "c"}`)
			Check(t, p.Use("tap-mongodb", "python-tap"))
			rules := Object{"replication-method": c.method}
			p.Plugin("tap-mongodb")["metadata"] = Object{"*": rules}
			if c.method == "LOG_BASED" {
				p.load("tap-mongodb")
			}
			if c.key == "object_id" {
				// Releases since 0.5 key the table so; this one can be told to, but
				// not while it emits its row without an object_id.
				p.query(`drop table $DB.c`)
				rules["key-properties"] = []string{"object_id"}
			}
			p.Insert("c", `{"n": 1}`, `{"n": 2}`)
			p.load("tap-mongodb")

			Check(t, p.Use("tap-mongodb", binary(t)))
			delete(rules, "key-properties")
			p.Update("c", `{"n": 2}`, `{"$set": {"edited": true}}`)
			p.Insert("c", `{"n": 3}`)
			if c.key != "" {
				Contains(t, p.meltano("run", "tap-mongodb", "target-postgres").stderr, "Set log_based_key")
				p.Configure("tap-mongodb", Object{"log_based_key": c.key})
			}
			Contains(t, p.load("tap-mongodb"), map[bool]string{true: "wrote 1 record ", false: "wrote 2 records"}[c.key == ""])
			const rows = `select concat_ws(' ', document->>'n', operation_type) from $DB.c order by 1`
			Equal(t, c.rows, p.query(rows))

			// And back again.
			Check(t, p.Use("tap-mongodb", "python-tap"))
			if c.key == "object_id" {
				rules["key-properties"] = []string{"object_id"}
			}
			p.Insert("c", `{"n": 4}`)
			p.load("tap-mongodb")
			Equal(t, append(c.rows, map[bool]string{true: "4", false: "4 insert"}[c.key == ""]), p.query(rows))
		})
	}
}

// sameRecords runs both taps, and compares what they emit for each stream.
func sameRecords(t *testing.T, db *Database, config Object) {
	t.Helper()
	path := configFile(t, db, config)
	// The one listed difference for ordinary documents: our dates have their zone.
	zoneless := regexp.MustCompile(`(T\d\d:\d\d:\d\d(?:\.\d{6})?)\+00:00(\\?")`)
	records := func(ended result) (all []string) {
		for _, message := range ended.output().Of("RECORD") {
			all = append(all, message.Stream+" "+zoneless.ReplaceAllString(Fingerprint(message.Record), "$1$2"))
		}
		slices.Sort(all)
		return all
	}
	theirs := records(runPython(t, "--config", path))
	Equal(t, theirs, records(runTap(t, "--config", path)))
	if len(theirs) == 0 {
		t.Fatal("there was nothing to compare")
	}
}

func TestBothTapsGiveTheSameRecordsForOrdinaryDocuments(t *testing.T) {
	db, random := newDatabase(t), NewRandom(5)
	for range 200 {
		db.Insert("Orders", bson.M{
			"text": random.Text(false), "int": random.Int32(), "long": random.Int64(), "double": random.NormFloat64() * 1e6, "whole": 3.0,
			"flag": true, "none": nil, "ref": bson.NewObjectID(), "price": Doc(`{"$numberDecimal": "19.90"}`),
			"at": bson.DateTime(random.Int64N(2e9) * Pick[int64](random, 999, 1000)), "nested": bson.M{"list": bson.A{1, "a", bson.M{}, bson.A{}}},
		})
	}
	sameRecords(t, db, Object{"prefix": "Shop", "filter_collections": []string{"orders"}, "start_date": "2020-01-01"})
}

func TestBothTapsRunStreamMapsAlike(t *testing.T) {
	db := newDatabase(t)
	for _, name := range []string{"users", "users_old", "logs", "other"} {
		db.Insert(name,
			`{"email": "Ada@Example.com", "name": " Åsa Ødegård ", "age": 36, "score": 1000000.0, "tags": ["a", "b"], "nick": null, "zip": "42", "at": {"$date": "2024-01-02T03:04:05Z"}}`,
			`{"email": "kid@example.com", "name": "Kim", "age": 9, "score": 0.25, "tags": [], "nick": "k", "zip": "7", "at": {"$date": "2020-12-31T23:59:59Z"}}`)
	}
	sameRecords(t, db, Object{"stream_map_config": Object{"salt": "pepper"}, "stream_maps": json.RawMessage(`{
		"users*": {"__alias__": "__stream_name__ + '_v2'", "document": "__NULL__", "hash": "md5(config['salt'] + document['email'].lower())"},
		"users": {
			"__alias__": "people", "__else__": null, "__key_properties__": ["id"], "id": "object_id",
			"domain": "document.email.split('@')[-1].upper()", "initial": "document['name'].strip()[:1]", "at": "int(document.name.find('Ø'))",
			"adult": "bool(document.age >= 18 and not document.nick)", "nick": "'none' if document['nick'] is None else document['nick']",
			"known": "bool(document.get('absent') is not None)", "half": "float(document.age / 2)", "rest": "int(document.age // 7 % 3)", "score": "str(document.score)",
			"zip": "document.zip.zfill(5)", "number": "int(document.zip) + 1", "label": "f\"{document['name']}: {document.age + 1} is\"", "old": "'%s-%d' % (document.zip, 3)",
			"tags": "','.join([t.upper() for t in document.tags if t != 'b'])", "dump": "json.dumps([document.tags, document.name])", "has": "bool('nick' in document)",
			"truth": "bool((document.age > 10) == 1)", "repr": "str([document.tags, {'k': document.score}, \"it's\", None])", "percent": "'%s!' % document.score",
			"local": "document.email.split(sep='@', maxsplit=1)[0]",
			"sorted": "json.dumps({'b': 1, 'a': 2}, sort_keys=True)", "born": "document['_id'].generation_time.isoformat()",
			"day": "document.at.strftime('%d.%m.%Y')", "year": "int(document.at.year)", "digest": "sha256(_['object_id'])", "from": "__original_stream_name__ + __stream_name__"
		},
		"adults": {"__source__": "users", "__filter__": "document['age'] > 17", "namespace": null, "object_id": "self[-6:]"},
		"logs": null, "__else__": "__NULL__"}`)})
	sameRecords(t, db, Object{"flattening_enabled": true, "flattening_max_depth": 2, "flattening_max_key_length": 20,
		"stream_maps": Object{"*": Object{"document": "{'tags': document.tags}"}}})
}
