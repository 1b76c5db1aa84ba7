package changes

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/plan/plantest"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
	. "tap-mongodb/tap/taptest"
)

func document(t *testing.T, text string) bson.Raw {
	if text == "" {
		return nil
	}
	data, err := bson.Marshal(Doc(text))
	Check(t, err)
	return data
}

// holding is a collection in which every lookup finds one document, or none.
type holding struct {
	Reader
	present bson.Raw
}

func (h holding) Lookup(_ context.Context, ids []bson.RawValue) ([]bson.Raw, error) {
	return slices.Repeat([]bson.Raw{h.present}, len(ids)), nil
}

func (holding) Matching(_ context.Context, documents []bson.Raw) ([]bool, error) {
	return slices.Repeat([]bool{true}, len(documents)), nil
}

func TestTheRowOfAnEvent(t *testing.T) {
	const (
		filtered  = `, "collections": {"c": {"filter": {"a": 1}}}`
		audit     = `, "log_based_key": "replication_key"`
		noDeletes = `, "operation_types": ["insert", "update"]`
		id        = `{"_id": 1}`
		sharded   = `{"region": "eu", "_id": 1}`
		then, now = `{"_id": 1, "v": "then"}`, `{"_id": 1, "v": "now"}`
	)
	for _, c := range []struct{ settings, operation, key, image, present, want string }{
		{"", "insert", id, then, now, "insert then"},
		{"", "update", id, "", now, "update now"},
		{"", "update", id, "", "", "update "},
		{"", "delete", id, "", now, "delete "},
		{"", "delete", sharded, "", now, "update now"}, // half of a move between shards
		{"", "delete", sharded, "", "", "delete "},
		{noDeletes, "update", id, "", "", "none"},
		{filtered, "insert", id, then, "", "none"},
		{filtered, "update", id, "", "", "delete "},
		{filtered, "replace", id, then, now, "replace now"},
		{filtered + audit, "replace", id, then, now, "replace then"},
	} {
		stream := plantest.Stream(t, `{"replication_method": "LOG_BASED"`+c.settings+`}`)
		event := &source.Event{Operation: c.operation, Raw: document(t, `{}`), Key: document(t, c.key), Document: document(t, c.image)}
		event.ID = raw.Field(event.Key, "_id")
		r, err := newResolver(t.Context(), stream, lookups{holding{present: document(t, c.present)}, &atomic.Int64{}}, []*source.Event{event})
		Check(t, err)
		row, wanted, err := r.row(t.Context(), event)
		Check(t, err)
		got := "none"
		if value, _ := raw.Field(row.Document, "v").StringValueOK(); wanted {
			got = row.Operation + " " + value
		}
		Equal(t, fmt.Sprint(c, c.want), fmt.Sprint(c, got))
	}
}
