package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

func transactionID(ctx context.Context, connection *pgconn.PgConn) (string, error) {
	rows, err := query(ctx, connection, "SELECT txid_current()")
	if err != nil {
		return "", err
	}
	return string(rows[0][0]), nil
}

// wasCommitted finds out what became of a transaction that appended rows to
// tables, when its COMMIT got no answer.
func wasCommitted(ctx context.Context, connection *pgconn.PgConn, id string, tables []tableName) (bool, error) {
	rows, err := query(ctx, connection, "SELECT txid_status($1)", id)
	switch {
	case hasCode(err, "22023"):
		// The server has crashed, and forgotten that it gave out this id.
		return false, nil
	case err != nil:
		return false, err
	case string(rows[0][0]) == "in progress":
		return false, errors.New("a transaction whose connection was lost is still open")
	case string(rows[0][0]) == "aborted":
		return false, nil
	}
	// After a crash the id may have gone to another transaction, so the rows decide.
	for _, table := range tables {
		rows, err := query(ctx, connection, "SELECT FROM "+table.quoted()+" WHERE xmin::text = ($1::bigint % 4294967296)::text LIMIT 1", id)
		if len(rows) > 0 || err != nil {
			return len(rows) > 0, err
		}
	}
	return false, nil
}
