package main

import (
	"fmt"

	"tap-mongodb/tap/testserver"
)

// sharded times a scan and a backlog through mongos, with two shards by a hash of _id.
func (b *bench) sharded() {
	t := b.table("Two shards", "Work", "This tap", "Drain", "This ÷ drain")
	if !t.wants("") {
		return
	}
	cluster := must(testserver.Sharded(1))
	defer cluster.Close()
	routed := *b
	routed.connect(cluster.Nodes[0].Address)
	data := b.orders(200_000)
	check(cluster.Admin(doc("shardCollection", data.database+".c0", "key", doc("_id", "hashed"))))
	j := routed.fill(data)
	ours, drained := b.time(b.ours(j)), b.time(b.drain(j))
	t.row("A scan of 200,000 documents of 1 KB", ours, drained, ratio(ours, drained))

	token, state := routed.tokenState(data.database)
	j.method, j.state, j.lines = "LOG_BASED", state, b.scaled(30_000)
	overwritten := routed.writeChanges(data, nil, j.lines)
	// The tap goes first. It has idle shards write the no-op that the drain would wait ten seconds for.
	ours = b.time(b.oursOnBacklog(j, overwritten))
	drained = b.time(b.drain(j, token, fmt.Sprint(j.lines)))
	t.row("A backlog of 30,000 mixed events", ours, drained, ratio(ours, drained))
}
