package main

import (
	"os"
	"os/exec"
	"path/filepath"
)

// features times each method, layout and batch format against the default path.
func (b *bench) features() {
	t := b.table("Features, on 200,000 documents of 1 KB", "Settings", "This tap", "÷ default", "Python tap", "Python ÷ this")
	rule := func(name string) object {
		return object{"hash_key": "key", "collections": object{"c0": object{name: []string{"email", "address.street", "items.price"}}}}
	}
	root := filepath.Join(b.folder, "batches")
	files := func(encoding object) object {
		return object{"batch_config": object{"encoding": encoding, "storage": object{"root": "file://" + root}}}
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
		{name: "replication_key", settings: object{"collections": object{"c0": object{"replication_key": "updated_at"}}}},
		{name: "flat, inferred", settings: object{"document_layout": "flat", "infer_schema": true}},
		{name: "exclude_fields", settings: rule("exclude_fields")},
		{name: "hash_fields", settings: rule("hash_fields")},
		{name: "relaxed", settings: object{"json_mode": "relaxed"}},
		{name: "canonical", settings: object{"json_mode": "canonical"}},
		{name: "a hashing stream map", settings: object{"stream_maps": object{"c0": object{"email": "md5(document['email'])"}}}, inPython: true},
		{name: "jsonl batches", settings: files(object{"format": "jsonl"})},
		{name: "jsonl batches, gzip", settings: files(object{"format": "jsonl", "compression": "gzip"}), inPython: true},
		{name: "Arrow batches", settings: files(object{"format": "arrow"}), inPython: true},
		{name: "Parquet batches", settings: files(object{"format": "parquet"})},
	} {
		if !t.wants(feature.name) {
			continue
		}
		scan := b.load(b.orders(200_000))
		scan.settings = feature.settings
		if feature.method != "" {
			scan.method = feature.method
		}
		time := func(c contender) usage {
			if feature.settings["batch_config"] != nil {
				c.marker, c.want = `"BATCH"`, 1
				c.prepare = func() *exec.Cmd {
					check(os.RemoveAll(root))
					check(os.Mkdir(root, 0o700))
					return &exec.Cmd{Args: c.command}
				}
			}
			return b.time(c)
		}
		var theirs usage
		ours := time(b.ours(scan))
		if feature.name == "default" {
			standard = ours
		}
		if feature.inPython {
			theirs = time(b.python(scan))
		}
		t.row(feature.name, ours, ratio(ours, standard), theirs, ratio(theirs, ours))
	}
}
