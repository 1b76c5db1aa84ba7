package tap

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	. "tap-mongodb/tap/taptest"
)

// A catalog that is taken gives a valid SCHEMA and valid records, in either layout.
func FuzzCatalogShapes(f *testing.F) {
	var taps []*Tap
	for _, layout := range []string{"object", "flat"} {
		settings, err := LoadSettings([]string{TempFile(f, "config.json", Object{
			"mongodb_connection_string": "mongodb://localhost/db", "document_layout": layout, "event_fields": "document_key",
			"flattening_enabled": layout == "object", "flattening_max_depth": 2,
		})})
		Check(f, err)
		taps = append(taps, &Tap{settings: settings, log: slog.New(slog.DiscardHandler)})
	}
	document, err := bson.Marshal(Doc(`{"_id": 1, "a": {"b": [1, {"c": 2.5}], "d": "x"}, "at": {"$date": "2024-01-02T03:04:05Z"}, "n": null}`))
	Check(f, err)
	f.Add([]byte(`{"streams": [{"stream": "c", "replication_method": "LOG_BASED", "key_properties": ["_id"], "schema": {"properties": {
		"document": {"type": "object", "properties": {"a": {"type": "object", "properties": {"d": {"type": "string", "format": "uuid"}}}}},
		"a": {"anyOf": [{"type": "array", "items": {"type": "integer"}}]}, "at": {"type": "string", "format": "date"}, "namespace": {"properties": {}}}},
		"metadata": [{"breadcrumb": [], "metadata": {"selected": true, "replication-key": "at"}},
		{"breadcrumb": ["properties", "document", "properties", "a", "properties", "b"], "metadata": {"selected": false}}]}]}`))

	f.Fuzz(func(t *testing.T, text []byte) {
		catalog, err := singer.ParseCatalog(text)
		if err != nil || len(catalog.Streams) == 0 {
			return
		}
		for _, tap := range taps {
			s, err := tap.newStream(catalog.Streams[0], source.Collection{Database: "db", Name: "c", Kind: "collection"})
			if err != nil || s.chooseOutputs() != nil {
				continue
			}
			row := record.ScannedRow(document, 1)
			ids := record.NewIDs(0, 0, func(raw.Class) (bool, error) { return false, nil })
			encoded, err := s.format.NewEncoder(ids).Append(nil, &row, time.Time{})
			Check(t, err)
			if schema := s.schemaMessages(true); !json.Valid(schema) || !json.Valid(encoded) {
				t.Fatalf("%s%s", schema, encoded)
			}
		}
	})
}
