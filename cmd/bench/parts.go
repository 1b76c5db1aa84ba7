package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/testserver"
)

const partCount = 8

// skewedID crowds nine ids in ten into a thousandth of the span.
func skewedID(r *rand.Rand, n int) any {
	if r.IntN(10) > 0 {
		return int64(n)
	}
	return int64(n) * 1_000_000_007
}

// parts times --split, and the parts side by side, each behind a narrow link of its own.
func (b *bench) parts() {
	link := testserver.Link{Megabits: 50}
	t := b.table("Eight parts, each behind its own link of 50 Mbit/s", "Data", "One part", "Eight parts", "Ratio", "Largest ÷ mean")
	for _, shape := range []struct {
		name string
		data dataset
	}{
		{"200,000 of 1 KB", b.orders(200_000)},
		{"200,000 with skewed integer ids", dataset{"skewed", 1, b.scaled(200_000), skewedID, order}},
	} {
		if t.wants(shape.name) {
			j := b.load(shape.data)
			j.method = "LOG_BASED"
			one, _ := b.runParts(j, 1, link)
			eight, records := b.runParts(j, partCount, link)
			t.row(shape.name, seconds(one.Wall), seconds(eight.Wall), ratio(one, eight), fmt.Sprintf("%.2fx", float64(slices.Max(records)*partCount)/float64(j.lines)))
		}
	}
	if t = b.table("Splitting into eight", "Data", "This tap"); t.wants("5,000,000 of 1 KB") {
		t.row("5,000,000 of 1 KB", b.time(b.split(b.load(b.orders(5_000_000)), partCount, must(os.MkdirTemp(b.folder, "")))))
	}
}

func (b *bench) split(j job, count int, folder string) contender {
	return contender{name: "tap", command: append(b.ours(j).command, "--split", fmt.Sprint(count), "--parts", folder), marker: `"STATE"`, want: 1}
}

// runParts returns the time from the start of the split, which has a fast link, to the end of the last part.
func (b *bench) runParts(j job, count int, link testserver.Link) (taken usage, records []int) {
	folder, start := must(os.MkdirTemp(b.folder, "")), time.Now()
	b.split(j, count, folder).run()
	var running errgroup.Group
	records = make([]int, count)
	for i := range count {
		part, closeLink := b.over(link, j)
		defer closeLink()
		part.state = must(os.ReadFile(filepath.Join(folder, fmt.Sprintf("part-%d.json", i+1))))
		running.Go(func() error {
			var state []byte
			if state, records[i] = sync(b.ours(part)); gjson.GetBytes(state, "bookmarks.c0.ranges.#").Int() > 0 {
				return fmt.Errorf("part %d has left some of its share", i+1)
			}
			return nil
		})
	}
	check(running.Wait())
	return usage{Wall: time.Since(start)}, records
}
