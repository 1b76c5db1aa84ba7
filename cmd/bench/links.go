package main

import (
	"fmt"
	"time"

	"tap-mongodb/tap/testserver"
)

var near, distant = testserver.Link{}, testserver.Link{RoundTrip: 20 * time.Millisecond}

// over returns the job as it runs through a link.
func (b *bench) over(link testserver.Link, j job) (_ job, closeLink func()) {
	j.server, closeLink = through(link, b.server)
	return j, closeLink
}

// through returns the address at which a server is reached over a link.
func through(link testserver.Link, server string) (address string, closeLink func()) {
	if link == near {
		return server, func() {}
	}
	proxy := must(testserver.NewProxy(server, link))
	return proxy.Address, proxy.Close
}

func describe(link testserver.Link) string {
	switch {
	case link == near:
		return "loopback"
	case link.Megabits == 0:
		return fmt.Sprintf("%d ms", link.RoundTrip.Milliseconds())
	}
	return fmt.Sprintf("%d ms, %d Mbit/s", link.RoundTrip.Milliseconds(), link.Megabits)
}

// compression times a scan under each value of the connection string's compressors.
func (b *bench) compression() {
	compressors := []string{"none", "snappy", "zstd"}
	t := b.table("Wire compression, on 200,000 documents of 1 KB", append([]string{"Link"}, compressors...)...)
	for _, link := range []testserver.Link{near, distant, {RoundTrip: distant.RoundTrip, Megabits: 1000}, {RoundTrip: distant.RoundTrip, Megabits: 200}} {
		if !t.wants(describe(link)) {
			continue
		}
		scan, closeLink := b.over(link, b.load(b.orders(200_000)))
		cells := []any{describe(link)}
		for _, compressor := range compressors {
			scan.settings = object{"mongodb_connection_string": uri(scan.server) + "&compressors=" + compressor}
			cells = append(cells, b.time(b.ours(scan)))
		}
		closeLink()
		t.row(cells...)
	}
}
