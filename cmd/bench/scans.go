package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"tap-mongodb/tap/testserver"
)

const farAway = 20 * time.Millisecond

func (b *bench) scans() {
	t := b.table("Scans", "Data", "This tap", "Python tap", "mongoexport", "mongodump", "Drain", "Python ÷ this", "This ÷ drain")
	for _, shape := range []struct {
		name string
		data dataset
		link time.Duration
	}{
		{"500,000 nested, 1 KB", b.orders(500_000), 0},
		{"500,000 of 100 B", dataset{"tiny", 1, b.scaled(500_000), oldObjectID, tiny}, 0},
		{"30,000 of 300 fields", dataset{"wide", 1, b.scaled(30_000), oldObjectID, wide}, 0},
		{"40,000 of 8 KB text with escapes", dataset{"prose", 1, b.scaled(40_000), oldObjectID, prose}, 0},
		{"20,000 of doubles, dates, decimals", dataset{"series", 1, b.scaled(20_000), oldObjectID, series}, 0},
		{"200 of 1 MB", dataset{"large", 1, b.scaled(200), oldObjectID, ordersOf(1000)}, 0},
		{"16 of 15 MB", dataset{"huge", 1, b.scaled(16), oldObjectID, ordersOf(15000)}, 0},
		{"200,000 with UUID ids", dataset{"uuids", 1, b.scaled(200_000), uuidID, order}, 0},
		{"200,000 with string ids", dataset{"strings", 1, b.scaled(200_000), stringID, order}, 0},
		{"200,000 with integer ids", dataset{"integers", 1, b.scaled(200_000), integerID, order}, 0},
		{"2,000 collections of 10", smallCollections(b.scaled(2000)), 0},
		{"10 documents", smallCollections(1), 0},
		{"200,000 of 1 KB, 20 ms away", b.orders(200_000), farAway},
		{"200 collections of 10, 20 ms away", smallCollections(b.scaled(200)), farAway},
		{"5,000,000 nested, 1 KB", b.orders(5_000_000), 0},
	} {
		if !t.wants(shape.name) {
			continue
		}
		scan, closeLink := b.over(shape.link, b.load(shape.data))
		ours, drained := b.time(b.ours(scan)), b.time(b.drain(scan))
		dumped := b.time(contender{name: "mongodump", command: mongoTool("mongodump", scan, "--archive")})
		var theirs, exported usage
		if shape.data.documents <= 500_000 { // ten times as many would take them ten minutes
			theirs = b.time(b.python(scan))
		}
		if shape.data.documents <= 500_000 && shape.data.collections == 1 {
			exported = b.time(contender{name: "mongoexport", command: mongoTool("mongoexport", scan, "--collection=c0"), marker: "\n", want: scan.lines})
		}
		closeLink()
		t.row(shape.name, ours, theirs, exported, dumped, drained, ratio(theirs, ours), ratio(ours, drained))
		if theirs.Wall > 0 && ours.Wall > 0 {
			b.bars = append(b.bars, bar{shape.name, float64(theirs.Wall) / float64(ours.Wall)})
		}
	}

	t = b.table("A reader that stalls for 5 s", "Data", "This tap")
	for name, data := range map[string]dataset{"1 KB": b.orders(500_000), "15 MB": {"huge", 1, b.scaled(16), oldObjectID, ordersOf(15000)}} {
		if t.wants(name) {
			stalled := b.ours(b.load(data))
			stalled.stall = 5 * time.Second
			t.row(name, stalled.run())
		}
	}
}

// over returns the job as it runs through a link with this round trip.
func (b *bench) over(roundTrip time.Duration, j job) (_ job, closeLink func()) {
	if roundTrip == 0 {
		return j, func() {}
	}
	proxy := must(testserver.NewProxy(b.server, roundTrip))
	j.server = proxy.Address
	return j, proxy.Close
}

func mongoTool(name string, j job, more ...string) []string {
	return append([]string{must(testserver.Tool(name)), "--quiet", "--uri", uri(j.server), "--db", j.database}, more...)
}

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
		if scan.settings = feature.settings; feature.method != "" {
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
