package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"
)

// server is what is learned from PostgreSQL once, at the start.
type server struct {
	currentSchema string
	// begin starts a transaction, with the settings that loading needs.
	begin []string
}

const probeSQL = `SELECT coalesce(current_schema(), 'public'),
	EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals))`

// transactionSettings has the server soon drop a transaction whose loader has
// vanished, since its locks would hold up the retry.
const transactionSettings = `SELECT set_config('TimeZone', 'GMT', true), set_config('jit', 'off', true),
	set_config('idle_in_transaction_session_timeout', '60s', true), set_config('tcp_keepalives_idle', '30', true),
	set_config('tcp_keepalives_interval', '10', true), set_config('tcp_keepalives_count', '3', true)`

func probe(ctx context.Context, connection *pgconn.PgConn) (server, error) {
	rows, err := query(ctx, connection, probeSQL)
	if err != nil {
		return server{}, err
	}
	settings := transactionSettings
	if string(rows[0][1]) == "t" {
		// It compresses large values several times as fast as the default.
		settings += ", set_config('default_toast_compression', 'lz4', true)"
	}
	return server{string(rows[0][0]), []string{"BEGIN ISOLATION LEVEL READ COMMITTED", settings}}, nil
}
