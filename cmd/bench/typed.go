package main

import (
	"fmt"
	"math/rand/v2"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// uniqueKeys has names that no other document has, at the top and in an object.
func uniqueKeys(r *rand.Rand) (document bson.D) {
	var inner bson.D
	for range 10 {
		document = append(document, doc(fmt.Sprintf("key%x", r.Uint64()), text(r, plainWords, 30))...)
		inner = append(inner, doc(fmt.Sprintf("key%x", r.Uint64()), r.IntN(1e6))...)
	}
	return append(document, doc("map", inner)...)
}

// typedTables times nested, inferred columns: a later run, which has them from its bookmark, and the first, which infers them.
func (b *bench) typedTables() {
	t := b.table("Typed tables", "Data", "Object layout", "Nested columns", "÷ object", "With inference", "Inference ÷ object")
	for _, shape := range []struct {
		name string
		data dataset
	}{
		{"200,000 nested, 1 KB", b.orders(200_000)},
		{"2,000,000 nested, 1 KB", b.orders(2_000_000)},
		{"30,000 of 300 fields", dataset{"wide", 1, b.scaled(30_000), oldObjectID, wide}},
		{"20,000 whose keys all differ", dataset{"keys", 1, b.scaled(20_000), oldObjectID, uniqueKeys}},
		{"200,000 whose keys all differ", dataset{"morekeys", 1, b.scaled(200_000), oldObjectID, uniqueKeys}},
	} {
		if !t.wants(shape.name) {
			continue
		}
		j := b.load(shape.data)
		j.method = "FULL_TABLE"
		plain := b.time(b.ours(j))
		j.settings = object{"document_layout": "flat", "infer_schema": true, "flattening_enabled": true, "flattening_max_depth": 2}
		first := b.time(b.ours(j))
		j.state, _ = sync(b.ours(j))
		later := b.time(b.ours(j))
		t.row(shape.name, plain, later, ratio(later, plain), first, fmt.Sprintf("%.2fx", max(0, first.Wall-later.Wall).Seconds()/plain.Wall.Seconds()))
	}
}
