package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// retryFor is how long a server may stay out of reach.
const retryFor = 2 * time.Minute

// session is one connection, made when it is first needed and again when it is lost.
// It keeps nothing on the server between transactions, so a pooler may stand between.
type session struct {
	config     *pgconn.Config
	log        *slog.Logger
	connection *pgconn.PgConn
}

func (s *session) connect(ctx context.Context) (err error) {
	if s.connection == nil || s.connection.IsClosed() {
		s.connection, err = pgconn.ConnectConfig(ctx, s.config)
	}
	return err
}

func (s *session) close() {
	if s.connection != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.connection.Close(ctx) // the server ends the session either way
	}
}

// retry repeats work while its connection is lost or it loses a deadlock. A
// transaction that the work leaves failed is rolled back.
func (s *session) retry(ctx context.Context, work func(*pgconn.PgConn) error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 3 * time.Second}
	var giveUp time.Time
	for {
		err := s.connect(ctx)
		if err == nil {
			if err = work(s.connection); err != nil {
				rollBack(ctx, s.connection)
			}
		}
		if err == nil || !isTransient(err) || ctx.Err() != nil {
			return err
		}
		if hasCode(err, "53300") {
			err = fmt.Errorf("%w; lower max_parallelism", err)
		}
		// The time counts from the first failure: the work before it may have been long.
		if giveUp.IsZero() {
			giveUp = time.Now().Add(retryFor)
			s.log.Warn(fmt.Sprintf("trying again after: %v", err))
		} else if time.Now().After(giveUp) {
			return fmt.Errorf("gave up after %s: %w", retryFor, err)
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func rollBack(ctx context.Context, connection *pgconn.PgConn) {
	if !connection.IsClosed() && connection.Exec(ctx, "ROLLBACK").Close() != nil {
		_ = connection.Close(ctx) // that ends the transaction too
	}
}

// hasCode reports whether PostgreSQL answered with one of these SQLSTATEs, or classes of them.
func hasCode(err error, codes ...string) bool {
	if answer, answered := errors.AsType[*pgconn.PgError](err); answered {
		for _, code := range codes {
			if strings.HasPrefix(answer.Code, code) {
				return true
			}
		}
	}
	return false
}

// isTransient is true for an error of the network, a deadlock, and a server that
// is stopping, starting or out of connections.
func isTransient(err error) bool {
	_, answered := errors.AsType[*pgconn.PgError](err)
	return !answered || hasCode(err, "08", "40001", "40P01", "57P01", "57P02", "57P03", "57P05", "25P03", "53300")
}

// query runs one statement with parameters in text, and returns its rows.
func query(ctx context.Context, connection *pgconn.PgConn, sql string, parameters ...string) ([][][]byte, error) {
	result := connection.ExecParams(ctx, sql, textParameters(parameters...), nil, nil, nil).Read()
	return result.Rows, result.Err
}

func textParameters(parameters ...string) [][]byte {
	values := make([][]byte, len(parameters))
	for i, parameter := range parameters {
		values[i] = []byte(parameter)
	}
	return values
}

func newBatch(statements ...string) *pgconn.Batch {
	batch := &pgconn.Batch{}
	queue(batch, statements...)
	return batch
}

func queue(batch *pgconn.Batch, statements ...string) {
	for _, sql := range statements {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
}
