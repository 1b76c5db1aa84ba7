package plan

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output/batch"

	"github.com/tidwall/gjson"
	"github.com/xeipuuv/gojsonschema"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	. "tap-mongodb/tap/taptest"
)

const variedDocument = `{"_id": 1, "a": {"b": [1, {"c": 2.5}], "d": "x", "e": 70000, "f": null}, "at": {"$date": "2024-01-02T03:04:05Z"},
	"n": null, "s": "text", "i": 70000, "w": 4.0, "l": ["x", 1], "p": {"$numberDecimal": "1.50"}, "t": {"$timestamp": {"t": 1, "i": 2}}}`

// awkwardDeclarations each rule out null, a missing field, or some value of variedDocument.
var awkwardDeclarations = []string{
	`{"anyOf": [{"type": "integer", "maximum": 5}, {"type": "string", "format": "date"}]}`, `{"oneOf": [{"type": "integer"}, {"type": "number"}]}`,
	`{"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "object", "properties": {"d": {"type": "integer"}}}]}`,
	`{"allOf": [{"type": "string"}]}`, `{"not": {}}`, `{"type": "string", "enum": ["a"]}`, `{"const": 1}`, `{"$ref": "#/definitions/absent"}`, `false`,
	`{"type": "object", "required": ["z"], "additionalProperties": false, "minProperties": 9}`, `{"type": "integer", "minimum": 0, "maximum": 100}`,
	`{"type": "number", "exclusiveMaximum": true, "multipleOf": 7}`, `{"type": "string", "pattern": "^z", "maxLength": 1, "format": "email"}`,
	`{"format": "date-time"}`, `{"type": ["int", "string", "string"], "description": 1}`, `{"type": "string", "anyOf": [{"type": "integer"}]}`,
	`{"type": "array", "items": [{"type": "integer"}], "maxItems": 1}`, `{"type": "array", "items": {"enum": ["x"]}}`, `{"type": "array", "items": "string"}`,
	`{"type": "object", "properties": {"d": {"type": "string", "format": "uuid"}, "e": {"type": "integer", "minimum": 0, "maximum": 9}, "f": {"type": "boolean"},
		"b": {"type": "object", "properties": {}}, "$timestamp": {"type": "string"}, "database": {"type": "integer"}, "_id": {"type": "boolean"}}}`,
}

func declaredEverywhere(declaration string) string {
	var fields []string
	for _, name := range []string{"_id", "a", "at", "n", "s", "i", "w", "l", "p", "t", "absent"} {
		fields = append(fields, fmt.Sprintf(`%q: %s`, name, declaration))
	}
	return strings.Join(fields, ", ")
}

func catalogOf(properties string) []byte {
	return []byte(`{"streams": [{"stream": "c", "replication_method": "LOG_BASED", "schema": {"properties": {` + properties + `}}}]}`)
}

func settingsWith(t testing.TB, values Object) *config.Settings {
	values["mongodb_connection_string"] = "mongodb://localhost/db"
	settings, err := config.Load([]string{TempFile(t, "config.json", values)})
	Check(t, err)
	return settings
}

func streamOf(settings *config.Settings, text []byte) (*Stream, error) {
	catalog, err := singer.ParseCatalog(text)
	if err != nil || len(catalog.Streams) == 0 {
		return nil, fmt.Errorf("no stream: %w", err)
	}
	s, err := newStream(settings, catalog.Streams[0], source.Collection{Database: "db", Name: "c", Kind: "collection"}, History{}, &declarations{}, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	if s.Name = "c"; settings.Flat() {
		s.chooseFields(nil, false)
	}
	return s, s.chooseOutputs()
}

// validRecords returns each output's record for a scan, a delete and an update
// with no document, having checked them against the SCHEMA.
func validRecords(t *testing.T, s *Stream) (records []gjson.Result) {
	document, err := bson.Marshal(Doc(variedDocument))
	Check(t, err)
	scanned := record.ScannedRow(document, 1)
	rows := []record.Row{
		scanned,
		{ID: scanned.ID, Document: record.IDDocument(scanned.ID), Operation: "delete", Token: "82", Time: 1},
		{ID: scanned.ID, Operation: "update", Token: "83", Time: 1},
	}
	encoder := s.Format.NewEncoder()
	for _, output := range s.Outputs {
		schema, err := gojsonschema.NewSchema(gojsonschema.NewBytesLoader(output.Schema))
		if err != nil {
			t.Fatalf("%v: %s", err, output.Schema)
		}
		for _, row := range rows {
			text, err := encoder.Append(nil, &row, time.Time{})
			Check(t, err)
			if mapper := output.NewMapper(); mapper != nil {
				if text, _, err = mapper.Append(nil, text, row.Deleted()); err != nil && strings.Contains(err.Error(), "which targets refuse") {
					continue // the catalog chose a key that is null
				}
				Check(t, err)
			}
			result, err := schema.Validate(gojsonschema.NewBytesLoader(text))
			Check(t, err)
			if !result.Valid() {
				t.Fatalf("%v\n%s\n%s", result.Errors(), output.Schema, text)
			}
			records = append(records, gjson.ParseBytes(text))
		}
	}
	return records
}

// A catalog that is taken gives a SCHEMA under which every record is valid.
func FuzzCatalogSchemas(f *testing.F) {
	var variants []*config.Settings
	for _, layout := range []string{"object", "flat"} {
		for _, flatten := range []bool{false, true} {
			variants = append(variants, settingsWith(f, Object{
				"document_layout": layout, "event_fields": "document_key", "flattening_enabled": flatten, "flattening_max_depth": 2,
				"json_mode":   map[bool]string{false: "relaxed", true: "plain"}[flatten],
				"stream_maps": Object{"mapped*": Object{"__source__": "*", "whole": "record", "size": "len(object_id)", "copy": "cluster_time"}},
			}))
		}
	}
	f.Add([]byte(`{"streams": [{"stream": "c", "replication_method": "LOG_BASED", "key_properties": ["_id"], "schema": {"properties": {
		"document": {"type": "object", "properties": {"a": {"type": "object", "properties": {"d": {"type": "string", "format": "uuid"}}}}},
		"a": {"anyOf": [{"type": "array", "items": {"type": "integer"}}]}, "at": {"type": "string", "format": "date"}, "namespace": {"properties": {}}}},
		"metadata": [{"breadcrumb": [], "metadata": {"selected": true, "replication-key": "at"}},
		{"breadcrumb": ["properties", "document", "properties", "a", "properties", "b"], "metadata": {"selected": false}}]}]}`))
	for _, declaration := range awkwardDeclarations {
		fields := declaredEverywhere(declaration)
		f.Add(catalogOf(fmt.Sprintf(`%s, "document": %[2]s, "namespace": %[2]s, "cluster_time": %[2]s`, fields, declaration)))
		f.Add(catalogOf(fmt.Sprintf(`"a": {"type": "object", "properties": {"d": %s, "f": %[1]s}}, "document": {"type": "object", "properties": {%s}}`, declaration, fields)))
	}

	f.Fuzz(func(t *testing.T, text []byte) {
		for _, settings := range variants {
			s, err := streamOf(settings, text)
			if err != nil {
				continue
			}
			for _, output := range s.Outputs {
				Equal(t, true, gjson.ValidBytes(singer.SchemaMessage(output.Name, batch.WithVersion(output.Schema), output.Keys, nil)))
			}
			validRecords(t, s)
		}
	})
}

func TestNoDeclarationLosesAValue(t *testing.T) {
	flat, object := settingsWith(t, Object{"document_layout": "flat"}), settingsWith(t, Object{})
	flattened := settingsWith(t, Object{"flattening_enabled": true, "flattening_max_depth": 1})
	for _, declaration := range awkwardDeclarations {
		fields := declaredEverywhere(declaration)
		scan := func(settings *config.Settings) gjson.Result {
			s, err := streamOf(settings, catalogOf(fields+`, "document": {"type": "object", "properties": {`+fields+`}}`))
			Check(t, err)
			return validRecords(t, s)[0]
		}
		inColumns, inObject, inLeaves := scan(flat), scan(object), scan(flattened)
		for name, want := range map[string]string{"s": "text", "i": "70000", "l": `["x",1]`} {
			Equal(t, want, inColumns.Get(name).String()+inColumns.Get("_overflow."+name).String())
			Equal(t, want, inObject.Get("document."+name).String())
			Equal(t, want, inLeaves.Get("document__"+name).String()+gjson.Get(inLeaves.Get("_overflow").Str, "document__"+name).String())
		}
	}
}

// These keywords decide the type of a target's column.
func TestADeclarationKeepsItsColumnType(t *testing.T) {
	settings := settingsWith(t, Object{"document_layout": "flat"})
	for declared, want := range map[string]string{
		`{"type": "integer", "minimum": 0, "maximum": 100}`:                    `{"type":["integer","null"],"minimum":0,"maximum":100}`,
		`{"type": "integer", "x-sql-datatype": "smallint", "enum": [1]}`:       `{"type":["integer","null"],"x-sql-datatype":"smallint"}`,
		`{"type": "string", "contentEncoding": "base16", "description": "d"}`:  `{"type":["string","null"],"contentEncoding":"base16","description":"d"}`,
		`{"anyOf": [{"type": "string", "format": "date-time"}]}`:               `{"anyOf":[{"type":"string","format":"date-time"},{"type":"null"}]}`,
		`{"oneOf": [{"type": "integer"}, {"type": "null"}]}`:                   `{"oneOf":[{"anyOf":[{"type":"integer"},{"type":"null"}]}]}`,
		`{"type": "array", "items": {"type": "string", "pattern": "^a"}}`:      `{"type":["array","null"],"items":{"type":"string"}}`,
		`{"type": "array", "items": [{"type": "string"}, {"type": "number"}]}`: `{"type":["array","null"],"items":{}}`,
		`{"enum": [1, 2]}`: `{}`,
	} {
		s, err := streamOf(settings, catalogOf(`"i": `+declared))
		Check(t, err)
		Equal(t, want, string(s.Outputs[0].Schema.Properties().Get("i")))
	}
}

func TestContentsKeepTheirDigests(t *testing.T) {
	s := &Stream{Settings: settingsWith(t, Object{"hash_key": "key"})}
	Equal(t, "", s.digestContents(nil, nil))
	s.Settings = settingsWith(t, JSON(`{"hash_key": "key", "json_mode": "relaxed", "document_layout": "flat",
		"collections": {"c": {"filter": {"a": 1}, "hash_fields": ["h"]}}}`).(Object))
	s.Rule, s.KeyPath, s.declaredNames = s.Settings.RuleFor(source.Collection{Name: "c"}), []string{"at"}, []string{"x"}
	Equal(t, "67cd8a6633081e87", s.digestContents([][]string{{"i"}}, [][]string{{"e", "f"}}))
}
