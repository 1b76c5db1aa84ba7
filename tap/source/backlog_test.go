package source

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestMain(m *testing.M) { Main(m) }

func TestALongBacklogIsReadInSlices(t *testing.T) {
	const inserted = 12_000
	ctx, db := t.Context(), NewDatabase(t, OneNode(t))
	client, err := Connect(ctx, Endpoint{Options: options.Client().ApplyURI(db.Cluster.URI)}, 4, slog.New(slog.DiscardHandler))
	Check(t, err)
	defer client.Close()
	before, err := client.Now(ctx)
	Check(t, err)
	db.Fill("c", 0, inserted, 1000)
	after, err := client.Now(ctx)
	Check(t, err)

	var read, inSlices atomic.Int64
	watch := &Watch{Database: db.Name(), LookAhead: func(_ context.Context, events []Event) { inSlices.Add(int64(len(events))) }}
	Check(t, client.Changes(ctx, watch, client.Present(before), after.Cluster, func(changes Changes) error {
		for _, event := range changes.Events {
			Equal(t, read.Add(1)-1, event.ID.AsInt64())
		}
		return nil
	}))
	Equal(t, inserted, read.Load())
	Equal(t, true, inSlices.Load() > inserted/4)
}
