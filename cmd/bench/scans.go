package main

import (
	"time"

	"tap-mongodb/tap/testserver"
)

func (b *bench) scans() {
	huge := dataset{"huge", 1, b.scaled(16), oldObjectID, ordersOf(15000)}
	t := b.table("Scans", "Data", "This tap", "Python tap", "mongodump", "Drain", "Python ÷ this", "This ÷ drain")
	var bars []bar
	for _, shape := range []struct {
		name string
		data dataset
		link testserver.Link
	}{
		{"500,000 nested, 1 KB", b.orders(500_000), near},
		{"500,000 of 100 B", dataset{"tiny", 1, b.scaled(500_000), oldObjectID, tiny}, near},
		{"30,000 of 300 fields", dataset{"wide", 1, b.scaled(30_000), oldObjectID, wide}, near},
		{"40,000 of 8 KB text with escapes", dataset{"prose", 1, b.scaled(40_000), oldObjectID, prose}, near},
		{"20,000 of doubles, dates, decimals", dataset{"series", 1, b.scaled(20_000), oldObjectID, series}, near},
		{"200 of 1 MB", dataset{"large", 1, b.scaled(200), oldObjectID, ordersOf(1000)}, near},
		{"16 of 15 MB", huge, near},
		{"200,000 with UUID ids", dataset{"uuids", 1, b.scaled(200_000), uuidID, order}, near},
		{"200,000 with string ids", dataset{"strings", 1, b.scaled(200_000), stringID, order}, near},
		{"200,000 with integer ids", dataset{"integers", 1, b.scaled(200_000), integerID, order}, near},
		{"2,000 collections of 10", smallCollections(b.scaled(2000)), near},
		{"10 documents", smallCollections(1), near},
		{"200,000 of 1 KB, 20 ms away", b.orders(200_000), distant},
		{"200 collections of 10, 20 ms away", smallCollections(b.scaled(200)), distant},
		{"5,000,000 nested, 1 KB", b.orders(5_000_000), near},
		{"160 of 15 MB", dataset{"huger", 1, b.scaled(160), oldObjectID, huge.body}, near},
	} {
		if !t.wants(shape.name) {
			continue
		}
		scan, closeLink := b.over(shape.link, b.load(shape.data))
		ours, drained := b.time(b.ours(scan)), b.time(b.drain(scan))
		dumped := b.time(contender{name: "mongodump", command: mongodump(scan)})
		var theirs usage
		if tenfold := shape.data.database == "huger" || shape.data.documents > 500_000; !tenfold { // which would take it many minutes
			theirs = b.time(b.python(scan))
		}
		closeLink()
		t.row(shape.name, ours, theirs, dumped, drained, ratio(theirs, ours), ratio(ours, drained))
		if theirs.Wall > 0 && ours.Wall > 0 {
			bars = append(bars, bar{shape.name, float64(theirs.Wall) / float64(ours.Wall), true})
		}
	}
	b.chart("docs/scans.svg", "Scans into a pipe: times as fast as the Python tap", "%.0fx", bars)

	t = b.table("A reader that stalls for 5 s", "Data", "This tap")
	for i, data := range []dataset{b.orders(500_000), huge} {
		if name := []string{"1 KB", "15 MB"}[i]; t.wants(name) {
			stalled := b.ours(b.load(data))
			stalled.stall = 5 * time.Second
			t.row(name, stalled.run())
		}
	}
}

func mongodump(j job) []string {
	return []string{must(testserver.Tool("mongodump")), "--quiet", "--uri", uri(j.server), "--db", j.database, "--archive"}
}
