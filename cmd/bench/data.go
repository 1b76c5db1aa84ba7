package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"golang.org/x/sync/errgroup"
)

// dataset is a database of generated documents. The same name gives the same data.
type dataset struct {
	database               string
	collections, documents int // documents in each
	id                     func(r *rand.Rand, n int) any
	body                   func(r *rand.Rand) bson.D
}

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// oldObjectID gives ten documents a second, long ago.
func oldObjectID(r *rand.Rand, n int) any {
	var id bson.ObjectID
	binary.BigEndian.PutUint32(id[:], uint32(epoch.Unix())+uint32(n/10))
	binary.BigEndian.PutUint64(id[4:], uint64(n)<<32|uint64(r.Uint32()))
	return id
}

func uuidID(r *rand.Rand, _ int) any {
	return bson.Binary{Subtype: bson.TypeBinaryUUID, Data: binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.Uint64()), r.Uint64())}
}
func stringID(r *rand.Rand, _ int) any  { return fmt.Sprintf("user_%016x", r.Uint64()) }
func integerID(_ *rand.Rand, n int) any { return n }

var (
	plainWords = strings.Fields("the order was packed and shipped from our north warehouse on time with care for a returning customer in town")
	hardWords  = append(strings.Fields(`"quoted" back\slash Grüße привет 日本語の文章 مرحبا 😀`), "line\nbreak", "tab\t", "plain", "words")
)

func text(r *rand.Rand, words []string, size int) string {
	var out strings.Builder
	for out.Len() < size {
		out.WriteString(words[r.IntN(len(words))] + " ")
	}
	return out.String()
}

func date(r *rand.Rand) time.Time { return epoch.Add(time.Duration(r.Int64N(1e11)) * time.Millisecond) }

// doc pairs up names and values.
func doc(pairs ...any) (document bson.D) {
	for i := 0; i < len(pairs); i += 2 {
		document = append(document, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return document
}

// order is a nested document of about 1 KB.
func order(r *rand.Rand) bson.D {
	var items bson.A
	for range 3 + r.IntN(3) {
		items = append(items, doc("sku", fmt.Sprint("SKU-", r.IntN(1e6)), "name", text(r, plainWords, 20), "quantity", 1+r.IntN(9), "price", float64(r.IntN(1e5))/100))
	}
	return doc(
		"number", r.Int64N(1e12), "status", plainWords[r.IntN(5)], "paid", r.IntN(2) == 0, "total", float64(r.IntN(1e6))/100,
		"created_at", date(r), "updated_at", date(r), "customer_id", oldObjectID(r, r.IntN(1e6)), "email", fmt.Sprintf("user%d@example.com", r.IntN(1e7)),
		"address", doc("street", text(r, plainWords, 24), "city", text(r, plainWords, 8), "zip", fmt.Sprint(r.IntN(1e5)), "location", bson.A{r.Float64() * 180, r.Float64() * 90}),
		"items", items, "tags", strings.Fields(text(r, plainWords, 20)), "coupon", nil, "note", text(r, plainWords, 220),
	)
}

func tiny(r *rand.Rand) bson.D {
	return doc("kind", plainWords[r.IntN(5)], "at", date(r), "user", r.IntN(1e6), "value", r.Float64(), "page", text(r, plainWords, 8))
}

func wide(r *rand.Rand) (document bson.D) {
	for i := range 300 {
		document = append(document, doc(fmt.Sprint("field_", i), []any{r.IntN(1e6), plainWords[r.IntN(9)], float64(r.IntN(1e5)) / 100, r.IntN(2) == 0, date(r)}[i%5])...)
	}
	return document
}

func prose(r *rand.Rand) bson.D {
	return doc("title", text(r, hardWords, 40), "body", text(r, hardWords, 8000))
}

func series(r *rand.Rand) bson.D {
	var doubles, dates, decimals bson.A
	for range 100 {
		doubles, dates = append(doubles, r.NormFloat64()), append(dates, date(r))
		decimals = append(decimals, must(bson.ParseDecimal128(fmt.Sprintf("%d.%02d", r.IntN(1e5), r.IntN(100)))))
	}
	return doc("doubles", doubles, "dates", dates, "decimals", decimals)
}

func ordersOf(count int) func(*rand.Rand) bson.D {
	return func(r *rand.Rand) bson.D {
		orders := make(bson.A, count)
		for i := range orders {
			orders[i] = order(r)
		}
		return doc("orders", orders)
	}
}

func (b *bench) scaled(count int) int { return max(1, int(float64(count)*b.scale)) }

func (b *bench) orders(count int) dataset {
	return dataset{fmt.Sprint("orders", count), 1, b.scaled(count), oldObjectID, order}
}

func smallCollections(count int) dataset {
	return dataset{fmt.Sprint("many", count), count, 10, oldObjectID, order}
}

func (d dataset) document(r *rand.Rand, n int) bson.D {
	return append(doc("_id", d.id(r, n)), d.body(r)...)
}

// load fills the database unless it is full already, and returns the job of scanning it.
func (b *bench) load(d dataset) job {
	if must(b.client.Database(d.database).Collection(fmt.Sprint("c", d.collections-1)).EstimatedDocumentCount(ctx)) == int64(d.documents) {
		return b.scanOf(d)
	}
	j, _ := b.afresh(d)
	return j
}

// afresh fills the database anew, as data that its scenario will change needs.
func (b *bench) afresh(d dataset) (job, *mongo.Collection) {
	db := b.client.Database(d.database)
	check(db.Drop(ctx))
	return b.fill(d), db.Collection("c0")
}

func (b *bench) scanOf(d dataset) job {
	return job{server: b.server, database: d.database, method: "INCREMENTAL", lines: d.collections * d.documents}
}

// fill inserts while it makes the next batch.
func (b *bench) fill(d dataset) job {
	db, r := b.client.Database(d.database), rand.New(rand.NewPCG(1, 2))
	var inserting errgroup.Group
	inserting.SetLimit(1)
	for c := range d.collections {
		var batch []any
		for n, size := 0, 0; n < d.documents; n++ {
			document := must(bson.Marshal(d.document(r, n)))
			if batch, size = append(batch, bson.Raw(document)), size+len(document); size > 8<<20 || n == d.documents-1 {
				full := batch
				inserting.Go(func() error {
					_, err := db.Collection(fmt.Sprint("c", c)).InsertMany(ctx, full)
					return err
				})
				batch, size = nil, 0
			}
		}
	}
	check(inserting.Wait())
	b.settle()
	return b.scanOf(d)
}

// settle waits until the writes are committed and on disk, so that no checkpoint competes with a timing.
func (b *bench) settle() {
	must(b.client.Database("bench").Collection("marks", options.Collection().SetWriteConcern(writeconcern.Majority())).InsertOne(ctx, bson.M{}))
	check(b.client.Database("admin").RunCommand(ctx, bson.M{"fsync": 1}).Err())
}
