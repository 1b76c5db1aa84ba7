package taptest

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
)

// Target is a model of a SQL target: it upserts by key, keeps deletes as marked
// rows, and sweeps on ACTIVATE_VERSION. The zero Target has target-postgres's habits.
type Target struct {
	Habits Habits
	Tables map[string]map[string]*Row
}

// Habits are the ways in which real targets differ. All load a BATCH at once.
type Habits struct {
	// InOrder loads each RECORD at once. Otherwise they wait for a flush.
	InOrder bool
	// SweepsUnflushed leaves the waiting RECORDs to be loaded after a sweep.
	SweepsUnflushed bool
	// SkipsNullVersions never sweeps a row that came without a version.
	SkipsNullVersions bool
}

// The habits of real targets.
var (
	TargetPostgres = Habits{}
	// GenericSQL is the Meltano SDK's own SQL sink, which target-snowflake uses.
	GenericSQL = Habits{SweepsUnflushed: true, SkipsNullVersions: true}
	InOrder    = Habits{InOrder: true}
)

// heldRecords is the number of a stream's RECORDs at which the SDK flushes them.
const heldRecords = 10_000

// Row is a row of a model table. Version 0 stands for null.
type Row struct {
	Record  Object
	Version int64
	Deleted bool
}

// Load applies a run's messages, and fails the test on what a real target refuses.
func (m *Target) Load(t testing.TB, out *Output) {
	t.Helper()
	if m.Tables == nil {
		m.Tables = map[string]map[string]*Row{}
	}
	keys, held := map[string][]string{}, map[string][]Message{}
	flush := func(stream string) {
		for _, message := range held[stream] {
			upsert(t, m.Tables[stream], keys[stream], message.Record, message.Version)
		}
		held[stream] = nil
	}
	for _, message := range out.Messages {
		stream := message.Stream
		if _, hasSchema := keys[stream]; hasSchema == (message.Type == "SCHEMA") && message.Type != "STATE" {
			t.Fatalf("%s of %s: a stream needs exactly one SCHEMA, before all else", message.Type, stream)
		}
		switch message.Type {
		case "SCHEMA":
			keys[stream] = message.Keys
			if m.Tables[stream] == nil {
				m.Tables[stream] = map[string]*Row{}
			}
		case "RECORD":
			if held[stream] = append(held[stream], message); m.Habits.InOrder || len(held[stream]) == heldRecords {
				flush(stream)
			}
		case "BATCH":
			for _, record := range ReadJSONL(t, message) {
				number, _ := record["_sdc_table_version"].(json.Number)
				version, _ := number.Int64()
				delete(record, "_sdc_table_version")
				upsert(t, m.Tables[stream], keys[stream], record, version)
			}
		case "ACTIVATE_VERSION":
			if !m.Habits.SweepsUnflushed {
				flush(stream)
			}
			m.sweep(stream, message.Version)
		}
	}
	for stream := range held {
		flush(stream)
	}
}

func (m *Target) sweep(stream string, version int64) {
	for _, row := range m.Tables[stream] {
		if row.Version < version && (row.Version != 0 || !m.Habits.SkipsNullVersions) {
			row.Deleted = true
		}
	}
}

func upsert(t testing.TB, table map[string]*Row, keys []string, record Object, version int64) {
	t.Helper()
	var id []string
	for _, key := range keys {
		if record[key] == nil {
			t.Fatalf("the key %s is null in %v", key, record)
		}
		id = append(id, fmt.Sprint(record[key]))
	}
	if len(keys) == 0 {
		id = []string{fmt.Sprint(len(table))}
	}
	table[strings.Join(id, "\x00")] = &Row{record, version, record["_sdc_deleted_at"] != nil}
}

// ReadJSONL returns the rows of a BATCH message's local file.
func ReadJSONL(t testing.TB, message Message) (records []Object) {
	t.Helper()
	text, err := os.ReadFile(strings.TrimPrefix(message.Manifest[0], "file://"))
	Check(t, err)
	if message.Encoding.Compression == "gzip" {
		unzipped, err := gzip.NewReader(bytes.NewReader(text))
		Check(t, err)
		text, err = io.ReadAll(unzipped)
		Check(t, err)
	}
	for line := range bytes.Lines(text) {
		var record Object
		Check(t, Decode(line, &record))
		records = append(records, record)
	}
	if len(records) == 0 {
		t.Fatalf("%s is empty", message.Manifest[0])
	}
	return records
}

// Live returns the documents of a table's live rows, as sorted Fingerprints.
func (m *Target) Live(stream string) []string {
	documents := []string{}
	for _, row := range m.Tables[stream] {
		if !row.Deleted {
			documents = append(documents, Fingerprint(row.Record["document"]))
		}
	}
	slices.Sort(documents)
	return documents
}

// Documents returns the matching documents of a collection, as sorted Fingerprints.
func (d *Database) Documents(collection string, filter any) []string {
	d.t.Helper()
	found, err := d.Collection(collection).Find(context.Background(), Doc(filter))
	Check(d.t, err)
	var all []bson.D
	Check(d.t, found.All(context.Background(), &all))
	documents := []string{}
	for _, document := range all {
		documents = append(documents, Fingerprint(Reference(document)))
	}
	slices.Sort(documents)
	return documents
}

// Differences compares a collection with the live rows of its table.
func (m *Target) Differences(db *Database, collection string) string {
	want, got := db.Documents(collection, `{}`), m.Live(strings.ReplaceAll(collection, ".", "_"))
	if slices.Equal(want, got) {
		return ""
	}
	return fmt.Sprintf("%s has %d documents, its table %d (-source +target):\n%.3000s", collection, len(want), len(got), cmp.Diff(want, got))
}

// Mirrors fails the test unless each collection equals the live rows of its table.
func (m *Target) Mirrors(t testing.TB, db *Database, collections ...string) {
	t.Helper()
	for _, collection := range collections {
		if differences := m.Differences(db, collection); differences != "" {
			t.Fatal(differences)
		}
	}
}
