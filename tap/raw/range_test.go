package raw_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/raw"
	. "tap-mongodb/tap/taptest"
)

func TestMain(m *testing.M) { Main(m) }

// sortedIDs returns the matching ids in the server's order.
func sortedIDs(t *testing.T, db *Database, filter bson.D) (ids []raw.Key) {
	found, err := db.Collection("c").Find(t.Context(), filter, options.Find().SetSort(bson.M{"_id": 1}))
	Check(t, err)
	for found.Next(t.Context()) {
		ids = append(ids, raw.KeyOf(raw.Field(found.Current, "_id")))
	}
	return ids
}

func TestRangesAndOrderAgreeWithTheServer(t *testing.T) {
	db, random := NewDatabase(t, Standalone(t)), NewRandom(1)
	for range 600 {
		_, _ = db.Collection("c").InsertOne(context.Background(), bson.M{"_id": random.ID()}) // some are equal to earlier ones
	}
	all := sortedIDs(t, db, bson.D{})
	for i := 1; i < len(all); i++ {
		a, b := all[i-1], all[i]
		comparable := a.Class() != b.Class() || slices.Contains([]raw.Class{raw.Number, raw.String, raw.ObjectID, raw.Date, raw.Timestamp}, a.Class())
		if comparable && raw.Compare(a.Value(), b.Value()) >= 0 {
			t.Fatalf("%v is not below %v", a.Value(), b.Value())
		}
		if a.Class() != b.Class() && !slices.Equal(all[i:i+1], sortedIDs(t, db, raw.Range{From: b.Class().Floor(), Through: b}.IDFilter())) {
			t.Fatalf("the floor of %s is wrong", b.Class())
		}
	}

	for range 40 {
		var points []raw.Key
		for i := random.IntN(40); i < len(all); i += random.IntN(80) {
			points = append(points, all[i])
		}
		var read []raw.Key
		for _, part := range (raw.Range{}).Split(points) {
			stored, err := json.Marshal(part)
			Check(t, err)
			var loaded raw.Range
			Check(t, json.Unmarshal(stored, &loaded))
			read = append(read, sortedIDs(t, db, loaded.IDFilter())...)
		}
		if !slices.Equal(all, read) {
			t.Fatalf("the parts hold %d of %d ids", len(read), len(all))
		}
	}
}
