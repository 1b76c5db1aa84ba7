package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// isRowRefused is true for the errors that one row can cause: a bad value, a
// broken constraint, a limit on size, or an exception in a trigger.
func isRowRefused(err error) bool { return hasCode(err, "22", "23", "44", "54", "P0") }

// describeRow names a row in an error.
func describeRow(stream string, keyLabel []byte, columns ...string) string {
	text := fmt.Sprintf("stream %q", stream)
	if len(keyLabel) > 0 {
		text += ", key " + strings.ToValidUTF8(string(keyLabel), "")
	}
	if len(columns) > 0 {
		text += ", column " + joinEach(columns, " and ", quote)
	}
	return text
}

// explainRefusal names the stream, key and column of a chunk's only row. It
// leaves out the detail of PostgreSQL's error, which quotes the whole row.
func explainRefusal(ctx context.Context, connection *pgconn.PgConn, c *chunk, err error) error {
	answer, _ := errors.AsType[*pgconn.PgError](err)
	label := c.keys[c.rows[0].keyEnd:c.rows[0].labelEnd]
	return fmt.Errorf("%s: PostgreSQL refuses the row: %w", describeRow(c.layout.declaration.stream, label, refusedColumns(ctx, connection, c, answer)...), answer)
}

// constraintColumnsSQL also takes the name of an index.
const constraintColumnsSQL = `SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass AND (
	attnum IN (SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = attrelid AND conname = $2) OR
	attnum IN (SELECT unnest(indkey) FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = attrelid AND relname = $2)) ORDER BY attnum`

// refusedColumns returns nothing if no column can be blamed.
func refusedColumns(ctx context.Context, connection *pgconn.PgConn, c *chunk, answer *pgconn.PgError) (columns []string) {
	if answer.ColumnName != "" {
		return []string{answer.ColumnName}
	}
	if answer.ConstraintName != "" {
		rows, _ := query(ctx, connection, constraintColumnsSQL, c.layout.table.quoted(), answer.ConstraintName)
		for _, row := range rows {
			columns = append(columns, string(row[0]))
		}
		return columns
	}
	d := c.layout.declaration
	for i, p := range d.properties {
		batch := newBatch()
		c.queueRows(batch, "SELECT FROM ("+c.layout.rowsSQL([]int{i})+") AS one WHERE one IS NULL", c.rows, []int{i})
		if hasCode(connection.ExecBatch(ctx, batch).Close(), answer.Code) {
			return []string{p.column}
		}
	}
	// A key that is far too long is refused before the index is named.
	if strings.HasPrefix(answer.Routine, "index_form_tuple") {
		for _, i := range d.keys {
			columns = append(columns, d.properties[i].column)
		}
	}
	return columns
}
