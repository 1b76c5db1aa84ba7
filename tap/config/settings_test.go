package config_test

import (
	"testing"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/config"
)

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	base := TempFile(t, "base.json", `{"mongodb_connection_string": "mongodb://localhost/shop"}`)
	for text, want := range map[string]string{
		`{"mongodb_connection_string": "mongodb://localhost"}`:                             "no database is set",
		`{"database": "a", "databases": []}`:                                               "both set",
		`{"host": "h", "port": 27017, "user": "u"}`:                                        "a part of mongodb_connection_string",
		`{"start_at": "01/02/2024"}`:                                                       "nor a time",
		`{"collections": {"c": {"filter": {"$expr": {"$gt": ["otal", 100]}}}}}`:            `\$Total`,
		`{"change_stream_pipeline": [{"$match": {"$expr": {"$lt": ["$wallTime", "$"]}}}]}`: `$\$NOW`,
		`{"password": "p"}`:                                                                  "no username",
		`{"infer_schema": true}`:                                                             "document_layout: flat",
		`{"replication_method": "CDC"}`:                                                      "INCREMENTAL",
		`{"start_date": "01/02/2024"}`:                                                       "2024-01-31",
		`{"start_at": "yesterday"}`:                                                          "not a resume token, nor a time",
		`{"max_parallelism": 0}`:                                                             "max_parallelism",
		`{"faker_config": {"seed": 1}}`:                                                      `unknown setting "faker_config"`,
		`{"collections": {"c": {"exclude_field": ["a"]}}}`:                                   `the nearest is "collections.c.exclude_fields"`,
		`{"collections": {"c": {"hash_fields": ["a"]}}}`:                                     "hash_key",
		`{"collections": {"c": {"exclude_fields": ["_id.a"]}}}`:                              "_id cannot be excluded",
		`{"collections": {"c": {"exclude_fields": ["items[*].card"]}}}`:                      "not a dotted path",
		`{"collections": {"c": {"filter": {"a": {"$oid": "x"}}}}}`:                           "not Extended JSON",
		`{"change_stream_pipeline": [{"$set": {"ns.coll": "x"}}]}`:                           "changes ns.coll",
		`{"flattening_enabled": true}`:                                                       "flattening_max_depth",
		`{"batch_config": {"encoding": {"format": "csv"}}}`:                                  "batch_config.encoding.format",
		`{"batch_config": {"encoding": {"format": "jsonl"}, "storage": {"root": "gs://b"}}}`: "gs://",
		`{"stream_maps": {"c": {"a": "fake.name()"}}}`:                                       "stream_maps.c: a:",
	} {
		_, err := config.Load([]string{base, TempFile(t, "config.json", text)})
		if err == nil {
			t.Fatalf("%s was taken", text)
		}
		Contains(t, err.Error(), want)
	}
}
