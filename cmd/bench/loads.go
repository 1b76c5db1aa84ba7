package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"tap-mongodb/tap/testserver"
)

const firstLoadDocuments = 300_000

// firstLoads times each way from MongoDB to committed rows.
func (b *bench) firstLoads() {
	const baseline, limit = "Meltano: Python tap, target-postgres", "PostgreSQL alone: COPY of prepared files"
	t := b.table("Into Postgres: a first load of 300,000 documents", "Way", "Took", "Python ÷ this", "This ÷ COPY")
	var w *warehouse
	var j job
	ways := []struct {
		name string
		make func() contender
	}{
		{baseline, func() contender { return b.throughMeltano(w, j, python, stock) }},
		{"Meltano: this tap, jsonl batches, target-postgres", func() contender { return b.throughMeltano(w, inBatches(j), "tap", stock) }},
		{"Sling, with no key", func() contender { return b.sling(w, j) }},
		{"mq-bridge", func() contender { return b.mqBridge(w, j) }},
		{"Meltano: this tap, target-postgres-fast", func() contender { return b.throughMeltano(w, j, "tap", fast) }},
		{"Meltano: this tap, jsonl batches, target-postgres-fast", func() contender { return b.throughMeltano(w, inBatches(j), "tap", fast) }},
		{"Piped: this tap, target-postgres-fast", func() contender { return b.piped(w, j, fast, w.Address) }},
		{limit, func() contender { return b.serverCopy(w, j) }},
	}
	taken := map[string]usage{}
	for _, way := range ways {
		if !t.wants(way.name) {
			continue
		}
		if w == nil {
			j, w = b.load(b.orders(firstLoadDocuments)), startWarehouse()
			defer w.Close()
		}
		taken[way.name] = b.time(way.make())
	}
	var bars []bar
	for _, way := range ways {
		if took := taken[way.name]; took.Wall > 0 {
			t.row(way.name, took, ratio(taken[baseline], took), ratio(took, taken[limit]))
			bars = append(bars, bar{way.name, took.Wall.Seconds(), strings.HasSuffix(way.name, fast)})
		}
	}
	b.chart("docs/loads.svg", humanize.Comma(int64(j.lines))+" documents of 1 KB: seconds until they are committed in PostgreSQL", "%.1f s", bars)

	headline := b.table("Headline", "300,000 documents of 1 KB into PostgreSQL", "Seconds", "Speed-up")
	headline.page = "README.md"
	for _, way := range ways {
		if took := taken[way.name]; took.Wall > 0 && way.name != limit {
			headline.row(way.name, seconds(took.Wall), ratio(taken[baseline], took))
		}
	}
}

// smallRuns shows what a run costs before its first row.
func (b *bench) smallRuns() {
	t := b.table("Into Postgres: ten documents", "Meltano: Python tap, target-postgres", "Meltano: this tap, target-postgres-fast", "Piped")
	if t.wants("") {
		j, w := b.load(smallCollections(1)), startWarehouse()
		defer w.Close()
		t.row(b.time(b.throughMeltano(w, j, python, stock)), b.time(b.throughMeltano(w, j, "tap", fast)), b.time(b.piped(w, j, fast, w.Address)))
	}
}

// inBatches sets batch_config on the plugin itself. Meltano takes a second longer to start one that inherits its settings.
func inBatches(j job) job {
	j.settings = object{"batch_config": object{"encoding": object{"format": "jsonl"}, "storage": object{"root": "$MELTANO_PROJECT_ROOT/.meltano/batches"}}}
	return j
}

// shapesToPostgres pipes the tap into both loaders at a size that target-postgres
// gets through soon, and ten times as much into target-postgres-fast.
func (b *bench) shapesToPostgres() {
	t := b.table("Into Postgres: other shapes, piped", "Data", stock, fast, "Ratio", "Ten times as much", "That ÷ the smaller")
	for _, shape := range []struct {
		name     string
		data     func(times int) dataset
		settings object
		link     testserver.Link
		// fastOnly is for a size that another table has timed target-postgres at.
		fastOnly bool
	}{
		{name: "200 streams of 10", data: func(times int) dataset { return smallCollections(b.scaled(200 * times)) }},
		{name: "5,000 of 300 typed columns", settings: object{"document_layout": "flat", "infer_schema": true}, data: func(times int) dataset {
			return dataset{fmt.Sprint("columns", times), 1, b.scaled(5000 * times), oldObjectID, wide}
		}},
		{name: "4 of 15 MB", data: func(times int) dataset {
			return dataset{fmt.Sprint("big", times), 1, b.scaled(4 * times), oldObjectID, ordersOf(15000)}
		}},
		{name: "30,000 of 1 KB, Postgres 20 ms away", link: distant, data: func(times int) dataset { return b.orders(30_000 * times) }},
		{name: "300,000 of 1 KB", fastOnly: true, data: func(times int) dataset { return b.orders(firstLoadDocuments * times) }},
	} {
		if !t.wants(shape.name) {
			continue
		}
		small, large := b.load(shape.data(1)), b.load(shape.data(10))
		small.settings, large.settings = shape.settings, shape.settings
		func() {
			w := startWarehouse()
			defer w.Close()
			address, closeLink := through(shape.link, w.Address)
			defer closeLink()
			var theirs usage
			if !shape.fastOnly {
				theirs = b.time(b.piped(w, small, stock, address))
			}
			tenfold := b.piped(w, large, fast, address)
			tenfold.once = true
			ours, more := b.time(b.piped(w, small, fast, address)), b.time(tenfold)
			t.row(shape.name, theirs, ours, ratio(theirs, ours), more, ratio(more, ours))
		}()
	}
}
