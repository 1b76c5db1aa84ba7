// Package plantest makes planned streams for tests that need no server.
package plantest

import (
	"log/slog"
	"testing"

	"tap-mongodb/singer"
	"tap-mongodb/singer/singertest"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/source"
)

// Collection is the one that Stream reads.
var Collection = source.Collection{Database: "db", Name: "c", Kind: "collection", UUID: "01", Uncollated: true}

// Stream plans Collection under these settings, as discovery would give it.
func Stream(t testing.TB, values string) *plan.Stream {
	t.Helper()
	base := singertest.TempFile(t, "base.json", `{"mongodb_connection_string": "mongodb://localhost/db"}`)
	settings, err := config.Load([]string{base, singertest.TempFile(t, "config.json", values)})
	singertest.Check(t, err)
	catalog := &singer.Catalog{Streams: []*singer.Entry{plan.NewEntry(settings, "c", Collection)}}
	p, err := plan.Inventory{Settings: settings, Collections: []source.Collection{Collection}}.Plan(catalog, nil, slog.New(slog.DiscardHandler))
	singertest.Check(t, err)
	return p.Streams[0]
}
