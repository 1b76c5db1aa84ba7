package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the server's zone must be known wherever the tap runs

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"tap-mongodb/singer"
	"tap-mongodb/singer/postgres"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/streammap"
	"tap-mongodb/tap/table"
)

const (
	connectLimit = 30 * time.Second
	// silenceLimit is how long PostgreSQL may send no row.
	silenceLimit = 10 * time.Minute

	begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; " +
		"SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = 0; SET LOCAL client_encoding = 'UTF8'; SET LOCAL row_security = off; SELECT"
)

var errZonedKey = errors.New("its key has a time, which target-postgres may have stored in the server's zone or in UTC")

var errSilent = fmt.Errorf("PostgreSQL has sent nothing for %s", silenceLimit)

// Warehouse is a connection to PostgreSQL that only reads.
type Warehouse struct {
	settings   *config.Warehouse
	connection *pgconn.PgConn
	zone       *time.Location
}

// Connect reaches the server and logs in.
func Connect(ctx context.Context, settings *config.Warehouse) (*Warehouse, error) {
	w := &Warehouse{settings: settings}
	return w, w.connect(ctx)
}

func (w *Warehouse) connect(ctx context.Context) (err error) {
	if w.connection != nil && !w.connection.IsClosed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	if w.connection, err = pgconn.ConnectConfig(ctx, w.settings.Config); err != nil {
		return fmt.Errorf("cannot connect to the warehouse; check warehouse.url: %w", err)
	}
	if name := w.connection.ParameterStatus("TimeZone"); !strings.HasSuffix(name, "UTC") && name != "GMT" {
		w.zone, _ = time.LoadLocation(name) // without it, only times in UTC are equal
	}
	return nil
}

// Close ends the connection.
func (w *Warehouse) Close() {
	if w.connection != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = w.connection.Close(ctx)
	}
}

// query calls each with the text of every row's columns.
func (w *Warehouse) query(ctx context.Context, sql string, each func(values [][]byte) error) (fields []pgconn.FieldDescription, err error) {
	if err := w.connect(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
	defer silence.Stop()
	results := w.connection.Exec(ctx, sql)
	for err == nil && results.NextResult() {
		rows := results.ResultReader()
		fields = slices.Clone(rows.FieldDescriptions())
		for count := 0; err == nil && rows.NextRow(); count++ {
			if err = each(rows.Values()); count%64 == 0 {
				silence.Reset(silenceLimit)
			}
		}
	}
	if err == nil {
		err = results.Close()
	}
	if err != nil {
		w.Close() // that ends the query, and any transaction
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return fields, nil
}

func noRows([][]byte) error { return nil }

// storedTable is a table as it is compared.
type storedTable struct {
	layout
	name, selectSQL string
	// others are its columns that are not the tap's.
	others       []string
	marksDeletes bool
}

func quote(names ...string) string { return pgx.Identifier(names).Sanitize() }

// describe finds an output's table. The columns that are left out are not compared.
func (w *Warehouse) describe(ctx context.Context, output *streammap.Output, leftOut func(column string) bool) (*storedTable, error) {
	name := postgres.StorableName(plan.TableName(output.Name))
	t := &storedTable{name: w.settings.Schema + "." + name, layout: layout{byName: map[string]int{}}}
	from := " FROM " + quote(w.settings.Schema, name)
	fields, err := w.query(ctx, "SELECT *"+from+" LIMIT 0", noRows)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "42P01" {
		return nil, w.explainMissing(ctx, name)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", t.name, err)
	}
	types := map[string]uint32{}
	for _, field := range fields {
		types[field.Name] = field.DataTypeOID
	}
	if _, t.marksDeletes = types["_sdc_deleted_at"]; t.marksDeletes {
		from += " WHERE _sdc_deleted_at IS NULL"
	}
	var selected []string
	for _, property := range output.Schema.Properties() {
		stored, isKey := postgres.StorableName(property.Name), slices.Contains(output.Keys, property.Name)
		oid, exists := types[stored]
		if delete(types, stored); isKey && !exists {
			return nil, fmt.Errorf("%s lacks the key column %s, so it is not this stream's table", t.name, stored)
		} else if isKey {
			t.keys = append(t.keys, len(t.columns))
		} else if leftOut(property.Name) {
			continue
		}
		c := newColumn(property, stored, oid)
		if oid == pgtype.TimestampOID && isKey && w.zone != nil {
			return nil, errZonedKey
		} else if oid == pgtype.TimestampOID {
			t.zone = w.zone
		}
		t.byName[c.name], t.columns, selected = len(t.columns), append(t.columns, c), append(selected, c.selected)
	}
	for _, field := range fields {
		if _, isOther := types[field.Name]; isOther && !leftOut(field.Name) {
			t.others = append(t.others, field.Name)
		}
	}
	t.selectSQL = "SELECT " + strings.Join(selected, ", ") + from
	return t, nil
}

// newColumn takes a column that the table lacks, as an oid of 0 says, for one of nulls.
func newColumn(property singer.Member, stored string, oid uint32) column {
	c := column{name: property.Name, selected: quote(stored)}
	switch oid {
	case 0:
		c.selected = "NULL"
	case pgtype.JSONBOID:
	case pgtype.TextOID, pgtype.VarcharOID:
		if c.storage = asText; table.Parse(singer.Schema(property.Value)).Takes(table.Any &^ (table.Null | table.String | table.DateTime)) {
			c.storage = asLooseText
		}
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		c.storage = asNumber
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		c.storage = asTimestamp
	case pgtype.TimeOID:
		c.storage = asTime
	case pgtype.UUIDOID:
		c.storage = asUUID
	default:
		c.selected = "to_jsonb(" + c.selected + ")"
	}
	return c
}

func (w *Warehouse) explainMissing(ctx context.Context, name string) error {
	var elsewhere []string
	// The list only improves the advice.
	_, _ = w.query(ctx, "SELECT schemaname, tablename FROM pg_tables ORDER BY 1", func(values [][]byte) error {
		if string(values[1]) == name {
			elsewhere = append(elsewhere, string(values[0]))
		}
		return nil
	})
	advice := "check warehouse.schema and the database in warehouse.url, or load the stream with a full refresh"
	if elsewhere != nil {
		advice = "one of that name is in " + strings.Join(elsewhere[:min(5, len(elsewhere))], ", ") + "; check warehouse.schema"
	}
	return fmt.Errorf("the warehouse has no table %s in the schema %s: %s", name, w.settings.Schema, advice)
}

// freeze fixes the moment as of which the next read sees its table.
func (w *Warehouse) freeze(ctx context.Context) error {
	_, err := w.query(ctx, begin, noRows)
	return err
}

// read calls each for every live row.
func (w *Warehouse) read(ctx context.Context, t *storedTable, each func(values [][]byte) error) error {
	if _, err := w.query(ctx, t.selectSQL+"; COMMIT", each); err != nil {
		return fmt.Errorf("reading %s: %w", t.name, err)
	}
	return nil
}
