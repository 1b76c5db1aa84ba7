package main

import (
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestSumsOverViewsAreMongoDBsOwn(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"object": `{}`, "relaxed": `{"json_mode": "relaxed"}`, "canonical": `{"json_mode": "canonical"}`, "flat": inferred, "as text": nested,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoad(t, map[bool]string{true: stock, false: fast}[name == "flat"], config)
			l.set(`{"replication_method": "LOG_BASED", "collections": {"c": {"exclude_fields": ["items.card"]}}}`)
			r := NewRandom(1)
			for id := range 50 {
				items := bson.A{}
				for range r.IntN(4) {
					price := Pick(r, Doc(`{"$numberDecimal": "19.99"}`), any(r.IntN(100)), any(float64(r.IntN(1000))/4), any("n/a"), nil)
					items = append(items, bson.M{"price": price, "it's \\ \"odd\"": true, "card": "SECRET", "tags": bson.A{"a", "b"}, "at": bson.DateTime(-1 - id)})
				}
				l.source.Insert("c", bson.M{"_id": id, "items": items, "customer": bson.M{"spent": id, "phones": bson.A{"1"}}})
			}
			l.run()
			views := l.tap("--views").ok().stdout
			Lacks(t, views, "card")
			l.table.Exec(views + views)

			l.source.Delete("c", `{"_id": {"$lt": 5}}`)
			l.source.Update("c", `{"_id": {"$lt": 10}}`, `{"$pop": {"items": 1}}`)
			l.source.Insert("c", `{"_id": 50, "customer": [1], "items": [{"price": "1e99999999", "at": "2023-02-29T00:00:00+00:00", "tags": 7},
				{"price": {"$numberDouble": "NaN"}, "at": {"$date": {"$numberLong": "-999999999999999"}}}, 3, null, [4]]}`)
			l.run()
			found, err := l.source.Collection("c").Aggregate(t.Context(), Doc(`[{"$unwind": "$items"}, {"$group": {"_id": 0, "rows": {"$sum": 1},
				"price": {"$sum": {"$cond": [{"$lt": ["$_id", 50]}, "$items.price", 0]}}, "dated": {"$sum": {"$cond": [{"$lt": ["$_id", 50]}, 1, 0]}}}}]`))
			Check(t, err)
			var want []struct {
				Rows, Dated int
				Price       bson.Decimal128
			}
			Check(t, found.All(t.Context(), &want))
			price := "price"
			if l.table.Rows(`select 1 from c__items where to_jsonb(c__items) ? 'price__number'`) != nil {
				price = "price__number"
			}
			l.table.Has(fmt.Sprintf(`select count(*), sum(%s) = %s, count(at), count(it_s____odd_), min(position), max(at) < 'epoch' from c__items`, price, want[0].Price),
				fmt.Sprintf("%d|t|%d|%[2]d|0|t", want[0].Rows, want[0].Dated))
			l.table.Has(`select count(value), max(position_2) from c__items__tags`, fmt.Sprint(2*want[0].Dated, "|1"))
			l.table.Has(`select count(value) from c__customer__phones`, "45")
			if name != "flat" {
				l.table.Has(`select count(*), sum(customer__spent) from c__live`, "46|1215")
			}
		})
	}
}
