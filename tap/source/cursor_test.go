package source

import (
	"log/slog"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func connect(t *testing.T) (*Client, *Database) {
	db := NewDatabase(t, OneNode(t))
	client, err := Connect(t.Context(), Endpoint{Options: options.Client().ApplyURI(db.Cluster.URI)}, 4, slog.New(slog.DiscardHandler))
	Check(t, err)
	t.Cleanup(client.Close)
	return client, db
}

// A mongos begins every change stream with an empty batch.
func TestTheBatchAfterAnEmptyOneIsBounded(t *testing.T) {
	client, db := connect(t)
	db.Fill("c", 0, 3*firstBatchSize, 0)
	opened, err := client.open(t.Context(), db.Name(), bson.D{{Key: "find", Value: "c"}, {Key: "batchSize", Value: 0}})
	Check(t, err)
	defer opened.close()
	for _, want := range []int{0, firstBatchSize} {
		documents, err := opened.next(t.Context())
		Check(t, err)
		Equal(t, want, len(documents))
	}
}
