package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

// warehouse is a database and the Postgres schema that it is loaded into.
type warehouse struct {
	*Database
	t        *testing.T
	postgres *pgx.Conn
}

func newWarehouse(t *testing.T) *warehouse {
	db := newDatabase(t)
	connection, err := Postgres(t).Connect(t.Context())
	Check(t, err)
	t.Cleanup(func() { connection.Close(context.Background()) })
	return &warehouse{db, t, connection}
}

// query returns one column as text. In the SQL, $DB is the schema.
func (w *warehouse) query(sql string) []string {
	w.t.Helper()
	rows, _ := w.postgres.Query(w.t.Context(), strings.ReplaceAll(sql, "$DB", w.Name()))
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	Check(w.t, err)
	return values
}

func (w *warehouse) live(table string) []string {
	w.t.Helper()
	documents := w.query(fmt.Sprintf(`select document::text from $DB.%q where _sdc_deleted_at is null`, table))
	for i, text := range documents {
		documents[i] = Fingerprint(JSON(text))
	}
	slices.Sort(documents)
	return documents
}

func (w *warehouse) mirrors(collections ...string) {
	w.t.Helper()
	for _, name := range collections {
		Equal(w.t, w.Documents(name, `{}`), w.live(name))
	}
}

// change inserts, updates, replaces and deletes, in a collection filled from 0.
// That gives four records: a mirror leaves out the update of the document that is then deleted.
func (w *warehouse) change(collection string) {
	w.Insert(collection, `{"_id": "new", "at": {"$date": "2024-01-02T03:04:05.678Z"}}`)
	w.Update(collection, `{"_id": {"$in": [0, 2]}}`, `{"$set": {"edited": 1.5}}`)
	w.Replace(collection, `{"_id": 1}`, `{"replaced": true}`)
	w.Delete(collection, `{"_id": 2}`)
}

// project is the checkout's meltano.yml, pointed at a warehouse.
type project struct {
	*warehouse
	*testserver.Meltano
}

func newProject(t *testing.T) *project {
	w := newWarehouse(t)
	meltano, err := testserver.NewMeltano(t.TempDir(), binary(t))
	Check(t, err)
	meltano.Configure("tap-mongodb", settings(w.Database))
	meltano.Configure("target-postgres", Postgres(t).TargetConfig(w.Name()))
	return &project{w, meltano}
}

func (p *project) meltano(arguments ...string) result {
	p.t.Helper()
	cmd, err := p.Prepare(arguments...)
	Check(p.t, err)
	return execute(p.t, cmd)
}

func (p *project) load(tap string, flags ...string) string {
	p.t.Helper()
	return p.meltano(append([]string{"run", tap, "target-postgres"}, flags...)...).ok().stderr
}

func TestMeltanoLoadsPostgresIncrementally(t *testing.T) {
	p := newProject(t)
	p.Insert("c", `{"_id": 1}`, `{"_id": "1"}`, `{"_id": {"a": 1}}`, `{"nested": {"text": "a\u0000b"}}`, `{"_id": "nul\u0000", "n": [[{"$numberDouble": "NaN"}]]}`,
		bson.M{"bad": "\xdc", "far": bson.DateTime(1 << 60), "_id": strings.Repeat("long", 2000)})
	names := []string{"user-events", "order-events", "app.events.v2", "Users", "users", strings.Repeat("long", 20)}
	for i, name := range names {
		p.Fill(name, 10*i, 1, 0)
	}
	log := p.load("tap-mongodb")
	p.mirrors("c", "users")
	Lacks(t, log, `"logger_name"`)
	Equal(t, 1+len(names), len(p.query(`select table_name::text from information_schema.tables where table_schema = '$DB'`)))
	Equal(t, p.Documents("app.events.v2", `{}`), p.live("app_events_v2"))
	Equal(t, p.Documents("order-events", `{}`), p.live("order_events"))

	p.Insert("c", `{"_id": 2}`)
	Contains(t, p.load("tap-mongodb"), "wrote 1 record ")
	p.mirrors("c")
}

func TestMeltanoMirrorsChangesInPostgres(t *testing.T) {
	p := newProject(t)
	p.Fill("c", 0, 6, 0)
	p.load("tap-mongodb-cdc")
	p.mirrors("c")
	p.change("c")
	Contains(t, p.load("tap-mongodb-cdc"), "wrote 4 records")
	p.mirrors("c")

	p.Delete("c", `{"_id": 3}`)
	p.load("tap-mongodb-cdc", "--full-refresh")
	p.mirrors("c")
	p.Command(`{"aggregate": "c", "pipeline": [{"$match": {"_id": {"$ne": 4}}}, {"$out": "c"}], "cursor": {}}`)
	p.load("tap-mongodb-cdc")
	p.mirrors("c")
}

func TestMeltanoLoadsTypedColumns(t *testing.T) {
	p := newProject(t)
	p.Insert("c", `{"_id": 1, "age": 30, "score": 1.5, "ok": true, "at": {"$date": "2024-01-02T03:04:05Z"}, "tags": ["a"], "address": {"city": "Oslo"}, "secret": "MARK", "pin": "MARK"}`,
		`{"_id": 2, "age": 31, "address": {"city": "Oslo"}}`, `{"_id": 3, "age": "old", "address": {"city": "Oslo", "zip": 1}}`,
		`{"_id": 4, "address": {"city": "Rome"}}`, `{"_id": 5, "address": {"city": "Oslo"}, "closed": 1}`)
	p.Configure("tap-mongodb", Object{
		"document_layout": "flat", "infer_schema": true,
		// Meltano nests dotted keys and drops nulls, and neither may change the meaning.
		"collections": Object{"c": Object{"filter": Object{"address.city": Object{"$in": []string{"Oslo"}}, "closed": nil}}},
		"stream_maps": Object{"c": Object{"city": "address['city']", "doubled": "age * 2", "pin": nil}},
	})
	p.Plugin("tap-mongodb")["select"] = []string{"*.*", "!c.secret"}
	p.load("tap-mongodb")
	Equal(t, []string{
		"_id numeric", "_overflow jsonb", "address jsonb", "age numeric", "age__text text", "at timestamp without time zone", "city text",
		"doubled text", "ok boolean", "pin text", "score numeric", "secret text", "tags jsonb",
	},
		p.query(`select column_name || ' ' || data_type from information_schema.columns where table_schema = '$DB'
			and column_name !~ '^_sdc|_key|_type|_time|^namespace|^object_id' order by column_name::text collate "C"`))
	Equal(t, []string{"30 60 Oslo null", "31 62 Oslo null", "old oldold Oslo null"}, p.query(`select concat_ws(' ', trim_scale(age), age__text, doubled, city, _overflow) from $DB.c order by _id`))
	Lacks(t, strings.Join(p.query(`select c::text from $DB.c`), ""), "MARK")
}

func TestMeltanoLoadsBatchFiles(t *testing.T) {
	p := newProject(t)
	p.Fill("c", 0, 2500, 10)
	p.Insert("c", bson.M{"_id": 3000, "far": bson.DateTime(1 << 60)})
	files := func() int {
		found, err := os.ReadDir(filepath.Join(p.Folder, ".meltano", "batches"))
		Check(t, err)
		return len(found)
	}

	p.Plugin("tap-mongodb-bulk")["config"].(Object)["batch_config"].(Object)["batch_size"] = 1000

	// The date stops the first load part-way, with its state saved.
	p.Configure("tap-mongodb", Object{"replication_method": "LOG_BASED", "datetime_conversion": "datetime"})
	Equal(t, 1, p.meltano("run", "tap-mongodb-bulk", "target-postgres").exit)
	Equal(t, 2000, len(p.live("c")))
	p.change("c")
	p.Configure("tap-mongodb", Object{"datetime_conversion": "datetime_auto"})
	Contains(t, p.load("tap-mongodb-bulk"), "removed 2 batch files", "wrote 506 records")
	p.mirrors("c")

	p.Delete("c", `{"_id": 5}`)
	p.load("tap-mongodb-bulk")
	Equal(t, 0, files())
	p.Delete("c", `{"_id": 6}`)
	p.load("tap-mongodb-bulk", "--full-refresh")
	p.mirrors("c")
}

func TestMeltanoLoadsBesideAWriter(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"LOG_BASED", "INCREMENTAL"} {
		t.Run(method, func(t *testing.T) {
			p := newProject(t)
			p.Fill("c", 0, 3000, 10)
			p.Configure("tap-mongodb", Object{"replication_method": method})
			if method == "INCREMENTAL" {
				p.Configure("tap-mongodb", Object{"collections": Object{"c": Object{"replication_key": "at"}}})
			}
			ctx, stop := context.WithCancel(t.Context())
			var writer sync.WaitGroup
			writer.Go(func() {
				for random, next := NewRandom(1), 3000; ctx.Err() == nil; next++ {
					p.Update("c", bson.M{"_id": random.IntN(next)}, `{"$currentDate": {"at": true}}`)
					p.Insert("c", bson.M{"_id": next, "at": time.Now()})
					if method == "LOG_BASED" {
						p.Delete("c", bson.M{"_id": random.IntN(next)})
					}
				}
			})
			defer writer.Wait()
			defer stop()
			p.load("tap-mongodb-bulk")
			stop()
			writer.Wait()
			p.load("tap-mongodb-bulk")
			p.mirrors("c")
		})
	}
}

func TestMeltanoFollowsNewAndDroppedCollections(t *testing.T) {
	p := newProject(t)
	p.Fill("dropped", 0, 2, 0)
	p.load("tap-mongodb-cdc")
	p.Command(`{"drop": "dropped"}`)
	p.Fill("created", 0, 2, 0)
	p.load("tap-mongodb-cdc")
	p.mirrors("dropped", "created")
}
