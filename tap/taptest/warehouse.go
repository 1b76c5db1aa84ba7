package taptest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/testserver"
)

// Warehouse is a PostgreSQL schema of a test's own, and the settings that load into it.
type Warehouse struct {
	Server *testserver.Postgres
	Schema string
	Config Object
	Admin  *pgx.Conn

	t testing.TB
}

var schemaCount atomic.Int64

// NewWarehouse does not create the schema yet.
func NewWarehouse(t testing.TB, server *testserver.Postgres) *Warehouse {
	w := &Warehouse{t: t, Server: server, Schema: fmt.Sprint("w", schemaCount.Add(1))}
	w.Config, w.Admin = server.TargetConfig(w.Schema), w.Connect()
	return w
}

// Connect opens a connection that finds the schema's tables.
func (w *Warehouse) Connect() *pgx.Conn {
	connection, err := w.Server.Connect(w.t.Context())
	Check(w.t, err)
	w.t.Cleanup(func() { connection.Close(context.Background()) })
	_, err = connection.Exec(w.t.Context(), "set search_path = "+w.Schema)
	Check(w.t, err)
	return connection
}

// Exec runs SQL in the schema, which it makes first if need be.
func (w *Warehouse) Exec(sql string) {
	w.t.Helper()
	_, err := w.Admin.Exec(w.t.Context(), "create schema if not exists "+w.Schema+";"+sql)
	Check(w.t, err)
}

// Rows returns each row as its values with | between them.
func (w *Warehouse) Rows(sql string) (lines []string) {
	w.t.Helper()
	result := w.Admin.PgConn().ExecParams(w.t.Context(), sql, nil, nil, nil, nil)
	for result.NextRow() {
		var values []string
		for _, value := range result.Values() {
			if value == nil {
				value = []byte("NULL")
			}
			values = append(values, string(value))
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	_, err := result.Close()
	Check(w.t, err)
	return lines
}

// Has checks the rows of a query.
func (w *Warehouse) Has(sql string, want ...string) {
	w.t.Helper()
	Equal(w.t, want, w.Rows(sql))
}

// HasTypes checks a table's columns, but for the metadata.
func (w *Warehouse) HasTypes(table string, want ...string) {
	w.t.Helper()
	w.Has(`select attname || ' ' || format_type(atttypid, atttypmod) from pg_attribute
		where attrelid = '`+table+`'::regclass and attnum > 0 and attname !~ '^_sdc_' order by attnum`, want...)
}

// Mirrors checks that a table's live rows are the collection of the same name.
func (w *Warehouse) Mirrors(db *Database, collection string) {
	w.t.Helper()
	documents := w.Rows(`select document from ` + collection + ` where _sdc_deleted_at is null`)
	for i, text := range documents {
		documents[i] = Fingerprint(JSON(text))
	}
	slices.Sort(documents)
	Equal(w.t, db.Documents(collection, `{}`), documents)
}
