package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// catalog reads and changes the definitions of tables. Other loaders may be
// doing the same, so each change ends with a look at what is there.
type catalog struct {
	session *session
	begin   []string
	// relations holds, for each schema that has been used, the names in it at that time.
	relations map[string]map[string]bool
}

const (
	relationsSQL = `SELECT relname FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'f') WHERE nspname = $1`

	// A domain is described by its base type.
	columnsSQL = `SELECT attname, attnum, atttypid, format_type(base.oid, -1), base.typcategory = 'A',
			CASE base.typcategory WHEN 'A' THEN base.typelem ELSE base.oid END, greatest(atttypmod, own.typtypmod),
			(SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation)
		FROM pg_attribute JOIN pg_type own ON own.oid = atttypid JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
		WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped`

	uniqueKeysSQL = `SELECT indkey, indnkeyatts FROM pg_index
		WHERE indrelid = $1::regclass AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL`
)

// prepare makes the schema, the table and the columns that a declaration needs.
// What exists is left alone, so loading needs no right to create it.
func (c *catalog) prepare(ctx context.Context, table tableName, d *declaration) (*shape, error) {
	if err := c.prepareSchema(ctx, table.schema); err != nil {
		return nil, fmt.Errorf("creating the schema %s: %w", table.schema, err)
	}
	var statements []string
	if !c.relations[table.schema][table.table] {
		// The commit of the first rows makes this durable too.
		statements = []string{"SET LOCAL synchronous_commit = off", createTableSQL(table, d)}
	}
	s, err := c.describeAfter(ctx, table, statements...)
	if err != nil {
		return nil, fmt.Errorf("preparing the table %s: %w", table, err)
	}
	c.relations[table.schema][table.table] = true
	if missing := d.missingFrom(s); len(missing) > 0 {
		if s, err = c.describeAfter(ctx, table, addColumnsSQL(table, missing)); err != nil {
			return nil, fmt.Errorf("adding columns to %s: %w", table, err)
		}
	}
	return s, nil
}

func (c *catalog) prepareSchema(ctx context.Context, schema string) error {
	if c.relations[schema] != nil {
		return nil
	}
	return c.create(ctx, func(connection *pgconn.PgConn) error {
		rows, err := query(ctx, connection, relationsSQL, schema)
		if err == nil && len(rows) == 0 {
			_, err = query(ctx, connection, "CREATE SCHEMA IF NOT EXISTS "+quote(schema))
		}
		c.relations[schema] = map[string]bool{}
		for _, row := range rows {
			c.relations[schema][string(row[0])] = true
		}
		return err
	})
}

// create tries again if another loader made the same thing at the same moment,
// which IF NOT EXISTS does not see.
func (c *catalog) create(ctx context.Context, work func(*pgconn.PgConn) error) error {
	err := c.session.retry(ctx, work)
	if hasCode(err, "23505", "42P06", "42P07", "42710") {
		return c.session.retry(ctx, work)
	}
	return err
}

// describeAfter runs statements and describes the table, in one round trip.
func (c *catalog) describeAfter(ctx context.Context, table tableName, statements ...string) (s *shape, err error) {
	err = c.create(ctx, func(connection *pgconn.PgConn) error {
		s, err = describe(ctx, connection, table, slices.Concat(c.begin[:1], statements), "COMMIT")
		return err
	})
	return s, err
}

// widen changes a column's type, unless another loader has changed it already.
func (c *catalog) widen(ctx context.Context, table tableName, column string, from, to sqlType) (s *shape, err error) {
	err = c.session.retry(ctx, func(connection *pgconn.PgConn) error {
		if s, err = describe(ctx, connection, table, slices.Concat(c.begin, []string{"LOCK TABLE " + table.quoted()})); err != nil {
			return err
		}
		var statements []string
		if s.columns[column].sqlType == from {
			statements = []string{widenSQL(table, column, from, to)}
		}
		s, err = describe(ctx, connection, table, statements, "COMMIT")
		return err
	})
	return s, err
}

func describe(ctx context.Context, connection *pgconn.PgConn, table tableName, before []string, after ...string) (*shape, error) {
	batch := newBatch(before...)
	batch.ExecParams(columnsSQL, textParameters(table.quoted()), nil, nil, nil)
	batch.ExecParams(uniqueKeysSQL, textParameters(table.quoted()), nil, nil, nil)
	for _, sql := range after {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	results, err := connection.ExecBatch(ctx, batch).ReadAll()
	if err != nil {
		return nil, err
	}
	return parseShape(results[len(before)].Rows, results[len(before)+1].Rows), nil
}

func parseShape(columns, uniqueKeys [][][]byte) *shape {
	number := func(text []byte) int {
		n, _ := strconv.Atoi(string(text)) // the catalog's numbers are valid
		return n
	}
	s := &shape{columns: map[string]column{}}
	for _, row := range columns {
		s.columns[string(row[0])] = column{
			number: number(row[1]), catalogOID: uint32(number(row[2])), looseCollation: string(row[7]) == "t",
			sqlType: catalogType(string(row[3]), uint32(number(row[5])), number(row[6]), string(row[4]) == "t"),
		}
	}
	for _, row := range uniqueKeys {
		var key []int
		for _, column := range strings.Fields(string(row[0]))[:number(row[1])] {
			key = append(key, number([]byte(column)))
		}
		s.uniqueKeys = append(s.uniqueKeys, key)
	}
	return s
}
