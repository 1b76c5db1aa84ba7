package postgres

import (
	"context"
	"fmt"
	"slices"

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

const relationsSQL = `SELECT relname FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'f') WHERE nspname = $1`

// tableNeed is a table, and the columns that it must have.
type tableNeed struct {
	table       tableName
	declaration *declaration
}

// prepare makes the schemas, tables and columns that are needed. What exists is
// left alone, so loading needs no right to create it. With an error, it returns
// the definitions of the tables before the one at fault.
func (c *catalog) prepare(ctx context.Context, needs []tableNeed) (definitions []*definition, err error) {
	together, err := c.createTables(ctx, needs)
	if err != nil && (len(needs) == 1 || isTransient(err)) {
		return nil, err
	}
	latest := map[tableName]*definition{}
	for i, need := range needs {
		s := latest[need.table]
		if s == nil && together != nil {
			s = together[i]
		} else if s == nil {
			alone, err := c.createTables(ctx, needs[i:i+1])
			if err != nil {
				return definitions, err
			}
			s = alone[0]
		}
		if missing := need.declaration.missingFrom(s); len(missing) > 0 {
			if s, err = c.addColumns(ctx, need.table, missing); err != nil {
				return definitions, fmt.Errorf("adding columns to %s: %w", need.table, err)
			}
		}
		definitions, latest[need.table] = append(definitions, s), s
	}
	return definitions, nil
}

// createTables makes those that are missing and describes them all, in one round trip.
func (c *catalog) createTables(ctx context.Context, needs []tableNeed) (definitions []*definition, err error) {
	changes := make([]change, len(needs))
	for i, need := range needs {
		if err := c.prepareSchema(ctx, need.table.schema); err != nil {
			return nil, fmt.Errorf("creating the schema %s: %w", need.table.schema, err)
		}
		changes[i] = change{table: need.table, statements: c.begin[:1:1], commit: true}
		if !c.relations[need.table.schema][need.table.table] {
			// The commit of the first rows makes this durable too.
			changes[i].statements = append(changes[i].statements, "SET LOCAL synchronous_commit = off", createTableSQL(need.table, need.declaration))
		}
	}
	if err := c.create(ctx, func(connection *pgconn.PgConn) (err error) {
		definitions, err = describeAfter(ctx, connection, changes...)
		return err
	}); err != nil {
		return nil, fmt.Errorf("preparing the table %s: %w", needs[0].table, err)
	}
	for _, need := range needs {
		c.relations[need.table.schema][need.table.table] = true
	}
	return definitions, nil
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
		if err != nil {
			return err
		}
		c.relations[schema] = map[string]bool{}
		for _, row := range rows {
			c.relations[schema][string(row[0])] = true
		}
		return nil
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

func (c *catalog) addColumns(ctx context.Context, table tableName, properties []property) (*definition, error) {
	var definitions []*definition
	if err := c.session.retry(ctx, func(connection *pgconn.PgConn) (err error) {
		definitions, err = describeAfter(ctx, connection, change{table, []string{c.begin[0], addColumnsSQL(table, properties)}, true})
		return err
	}); err != nil {
		return nil, err
	}
	return definitions[0], nil
}

// widen changes a column's type, unless another loader has changed it already.
func (c *catalog) widen(ctx context.Context, table tableName, column string, from, to sqlType) (*definition, error) {
	var definitions []*definition
	if err := c.session.retry(ctx, func(connection *pgconn.PgConn) (err error) {
		if definitions, err = describeAfter(ctx, connection, change{table, slices.Concat(c.begin, []string{"LOCK TABLE " + table.quoted()}), false}); err != nil {
			return err
		}
		alter := change{table: table, commit: true}
		if definitions[0].columns[column].sqlType == from {
			alter.statements = []string{widenSQL(table, column, from, to)}
		}
		definitions, err = describeAfter(ctx, connection, alter)
		return err
	}); err != nil {
		return nil, err
	}
	return definitions[0], nil
}
