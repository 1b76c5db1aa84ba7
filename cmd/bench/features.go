package main

import (
	"path/filepath"

	"go.mongodb.org/mongo-driver/v2/mongo"
)

func ruleOf(name string, value any) object {
	return object{"collections": object{"c0": object{name: value}}}
}

func (b *bench) batchFolder() string { return filepath.Join(b.folder, "batches") }

func (b *bench) toFiles(encoding object) object {
	return object{"batch_config": object{"encoding": encoding, "storage": object{"root": "file://" + b.batchFolder()}}}
}

// index makes the index that the manual recommends for a replication key.
func (b *bench) index(j job, fields ...string) {
	for _, field := range fields {
		must(b.client.Database(j.database).Collection("c0").Indexes().CreateOne(ctx, mongo.IndexModel{Keys: doc(field, 1, "_id", 1)}))
	}
	b.settle()
}

// features times each method, layout and batch format against the default path.
func (b *bench) features() {
	t := b.table("Features, on 200,000 documents of 1 KB", "Settings", "This tap", "÷ default", "Python tap", "Python ÷ this")
	rule := func(name string) object {
		return object{"hash_key": "key", "collections": object{"c0": object{name: []string{"email", "address.street", "items.price"}}}}
	}
	var standard usage
	for _, feature := range []struct {
		name, method string
		settings     object
		inPython     bool
	}{
		{name: "default"},
		{name: "FULL_TABLE", method: "FULL_TABLE"},
		{name: "LOG_BASED snapshot", method: "LOG_BASED"},
		{name: "replication_key", settings: ruleOf("replication_key", "updated_at")},
		{name: "replication_key: an indexed date", settings: ruleOf("replication_key", "created_at")},
		{name: "replication_key: an indexed number", settings: ruleOf("replication_key", "number")},
		{name: "replication_key: an indexed string", settings: ruleOf("replication_key", "email")},
		{name: "a filter that all pass", settings: ruleOf("filter", object{"total": object{"$gte": 0}})},
		{name: "a filter that all pass, indexed", settings: ruleOf("filter", object{"number": object{"$gte": 0}})},
		{name: "flat, inferred", settings: object{"document_layout": "flat", "infer_schema": true}},
		{name: "exclude_fields", settings: rule("exclude_fields")},
		{name: "hash_fields", settings: rule("hash_fields")},
		{name: "relaxed", settings: object{"json_mode": "relaxed"}},
		{name: "canonical", settings: object{"json_mode": "canonical"}},
		{name: "a hashing stream map", settings: object{"stream_maps": object{"c0": object{"email": "md5(document['email'])"}}}, inPython: true},
		{name: "jsonl batches", settings: b.toFiles(object{"format": "jsonl"})},
		{name: "jsonl batches, gzip", settings: b.toFiles(object{"format": "jsonl", "compression": "gzip"}), inPython: true},
		{name: "Arrow batches", settings: b.toFiles(object{"format": "arrow"}), inPython: true},
		{name: "Parquet batches", settings: b.toFiles(object{"format": "parquet"})},
	} {
		if !t.wants(feature.name) {
			continue
		}
		scan := b.load(b.orders(200_000))
		b.index(scan, "created_at", "number", "email")
		scan.settings = feature.settings
		if feature.method != "" {
			scan.method = feature.method
		}
		var theirs usage
		ours := b.time(b.ours(scan))
		if feature.name == "default" {
			standard = ours
		}
		if feature.inPython {
			theirs = b.time(b.python(scan))
		}
		t.row(feature.name, ours, ratio(ours, standard), theirs, ratio(theirs, ours))
	}
}
