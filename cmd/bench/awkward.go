package main

import (
	"fmt"
	"math/rand/v2"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// awkwardWork times the inputs on which a run could cost far more than its job.
func (b *bench) awkwardWork() {
	t := b.table("Awkward work", "Work", "This tap", "Records")
	with := func(data dataset, settings object) func() job {
		return func() job {
			j := b.load(data)
			j.settings = settings
			return j
		}
	}
	six := dataset{"six", 6, b.scaled(4), oldObjectID, ordersOf(15000)}
	for _, work := range []struct {
		name    string
		prepare func() job
	}{
		{"One insert, after 90,000 integer ids and one far above them", b.insertBelowAnOutlier},
		{"5,000 edits among 100,000, by an indexed replication key", b.editsByKey},
		{"10,000 updates of one 200 kB document", b.hotDocument},
		{"Two updates in a clustered collection of 200,000", b.clusteredUpdates},
		{"50,000 inserts over 200 databases", b.manyDatabases},
		{"A view of 200,000 documents", func() job { return b.view("plain", bson.A{doc("$unset", "note")}) }},
		{"A view that unwinds them", func() job {
			return b.view("unwound", bson.A{doc("$project", doc("items", 1)), doc("$unwind", "$items")})
		}},
		{"Six collections of 15 MB documents", with(six, nil)},
		{"The same, to Arrow", with(six, b.toFiles(object{"format": "arrow"}))},
		{"The same, to Parquet", with(six, b.toFiles(object{"format": "parquet"}))},
		{"The same, with a hashing stream map", with(six, object{"stream_maps": object{"*": object{"hash": "md5(object_id)"}}})},
	} {
		if t.wants(work.name) {
			j := work.prepare()
			b.settle()
			var records any = j.lines
			if j.settings["batch_config"] == nil {
				_, records = sync(b.ours(j))
			}
			t.row(work.name, b.time(b.ours(j)), records)
		}
	}
}

// synced returns the job of the run after this one, which must give at least some records.
func (b *bench) synced(j job, records int) job {
	j.state, _ = sync(b.ours(j))
	j.lines = records
	return j
}

func (b *bench) insertBelowAnOutlier() job {
	data := dataset{"outlier", 1, b.scaled(90_000), integerID, tiny}
	j, collection := b.afresh(data)
	must(collection.InsertOne(ctx, doc("_id", int64(1e12))))
	j = b.synced(j, 1)
	must(collection.InsertOne(ctx, doc("_id", data.documents)))
	return j
}

func (b *bench) editsByKey() job {
	j, collection := b.afresh(dataset{"edited", 1, b.scaled(100_000), integerID, order})
	b.index(j, "updated_at")
	j.settings = ruleOf("replication_key", "updated_at")
	j = b.synced(j, b.scaled(5000))
	must(collection.UpdateMany(ctx, doc("_id", doc("$mod", bson.A{20, 0})), doc("$currentDate", doc("updated_at", true))))
	return j
}

func (b *bench) hotDocument() job {
	j, collection := b.afresh(dataset{"hot", 1, 1, integerID, ordersOf(200)})
	j.method = "LOG_BASED"
	j = b.synced(j, 1)
	for range b.scaled(10_000) {
		must(collection.UpdateByID(ctx, 0, doc("$inc", doc("count", 1))))
	}
	return j
}

func (b *bench) clusteredUpdates() job {
	data := dataset{"clustered", 1, b.scaled(200_000), integerID, tiny}
	db := b.client.Database(data.database)
	check(db.Drop(ctx))
	check(db.CreateCollection(ctx, "c0", options.CreateCollection().SetClusteredIndex(doc("key", doc("_id", 1), "unique", true))))
	j := b.fill(data)
	j.method = "LOG_BASED"
	j = b.synced(j, 2)
	for _, id := range []int{0, data.documents - 1} {
		must(db.Collection("c0").UpdateByID(ctx, id, doc("$inc", doc("count", 1))))
	}
	return j
}

func (b *bench) manyDatabases() job {
	const each = 250
	var collections []*mongo.Collection
	for n := range b.scaled(200) {
		collections = append(collections, b.client.Database(fmt.Sprint("tenant", n)).Collection("c0"))
		must(collections[n].InsertOne(ctx, bson.M{}))
	}
	j := job{server: b.server, method: "LOG_BASED", settings: object{"database": nil, "databases": []string{"tenant*"}}}
	j, r := b.synced(j, each*len(collections)), rand.New(rand.NewPCG(9, 10))
	for _, collection := range collections {
		documents := make([]any, each)
		for i := range documents {
			documents[i] = order(r)
		}
		must(collection.InsertMany(ctx, documents))
	}
	return j
}

// view returns the job of reading a view of 200,000 orders, in a database where nothing else is read.
func (b *bench) view(name string, pipeline bson.A) job {
	data := b.orders(200_000)
	data.database = "viewed"
	j := b.load(data)
	check(b.client.Database(j.database).CreateView(ctx, name, "c0", pipeline))
	j.method, j.settings = "FULL_TABLE", object{"filter_collections": []string{name}}
	return j
}
