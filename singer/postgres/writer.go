package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// step is one part of a transaction: a chunk of rows, or else a sweep.
type step struct {
	chunk *chunk
	sweep *sweep
}

// sweep removes, or marks as deleted, the rows that are older than a version.
type sweep struct {
	stream, version string
	table           tableName
	hardDelete      bool
}

func (s step) target() (stream string, table tableName) {
	if s.chunk != nil {
		return s.chunk.layout.declaration.stream, s.chunk.layout.table
	}
	return s.sweep.stream, s.sweep.table
}

// appendedTables returns those that would get rows twice if the steps were repeated.
func appendedTables(steps []step) (tables []tableName) {
	for _, step := range steps {
		if c := step.chunk; c != nil && !c.layout.keyed() {
			tables = append(tables, c.layout.table)
		}
	}
	return tables
}

// writer applies steps over one connection.
type writer struct {
	session   *session
	begin     []string
	presorter presorter
}

// apply commits the steps in order.
func (w *writer) apply(ctx context.Context, steps []step) error {
	for _, step := range steps {
		if step.chunk != nil {
			w.presorter.sortChunk(step.chunk)
		}
	}
	return w.commitOrHalve(ctx, steps)
}

// commitOrHalve answers a refusal by committing one half after the other, until
// the row or sweep at fault stands alone.
func (w *writer) commitOrHalve(ctx context.Context, steps []step) error {
	err := w.commit(ctx, steps)
	if err == nil || ctx.Err() != nil {
		return err
	}
	c, half := steps[0].chunk, len(steps)/2
	var first, second []step
	switch {
	case half > 0 && (!isTransient(err) || errors.Is(err, errDeadlock)):
		first, second = steps[:half], steps[half:]
	case c != nil && isRowRefused(err) && len(c.rows) > 1:
		first, second = []step{{chunk: c.part(c.rows[:len(c.rows)/2])}}, []step{{chunk: c.part(c.rows[len(c.rows)/2:])}}
	case c != nil && isRowRefused(err) && len(c.rows) == 1:
		return explainRefusal(ctx, w.session.connection, c, err)
	default:
		stream, table := steps[0].target()
		return fmt.Errorf("stream %q: writing to %s: %w", stream, table, err)
	}
	if err := w.commitOrHalve(ctx, first); err != nil {
		return err
	}
	return w.commitOrHalve(ctx, second)
}

// errDeadlock ends the retries of several steps. Apart, they hold fewer locks.
var errDeadlock = errors.New("deadlock")

// commit applies the steps in one transaction.
//
// COMMIT is sent only when all else has been answered. So a transaction whose
// connection is lost either never commits, or already holds its locks and ends
// before the retry can: it never lands on top of newer rows.
func (w *writer) commit(ctx context.Context, steps []step) error {
	appended := appendedTables(steps)
	var inDoubt string
	var deadlocked error
	err := w.session.retry(ctx, func(connection *pgconn.PgConn) error {
		if inDoubt != "" {
			if done, err := wasCommitted(ctx, connection, inDoubt, appended); done || err != nil {
				return err
			}
			inDoubt = ""
		}
		copyFailed, err := w.send(ctx, connection, steps, true)
		if copyFailed && !isTransient(err) {
			rollBack(ctx, connection)
			_, err = w.send(ctx, connection, steps, false)
		}
		if hasCode(err, "40P01") && len(steps) > 1 {
			rollBack(ctx, connection)
			deadlocked = errDeadlock
			return nil
		}
		if err == nil && appended != nil {
			inDoubt, err = transactionID(ctx, connection)
		}
		if err != nil {
			return err
		}
		return connection.Exec(ctx, "COMMIT").Close()
	})
	return errors.Join(err, deadlocked)
}

// send begins a transaction and runs the steps. Each COPY takes a round trip,
// and all the statements between two of them share one.
func (w *writer) send(ctx context.Context, connection *pgconn.PgConn, steps []step, mayCopy bool) (copyFailed bool, err error) {
	begin := w.begin
	var batch *pgconn.Batch
	flush := func() (err error) {
		if batch != nil {
			err, batch = connection.ExecBatch(ctx, batch).Close(), nil
		}
		return err
	}
	for _, step := range steps {
		if c := step.chunk; mayCopy && c != nil && c.worthCopying() {
			if err := flush(); err != nil {
				return false, err
			}
			_, err := connection.CopyFrom(ctx, c.copyData(), strings.Join(append(slices.Clip(begin), c.layout.copySQL()), "; "))
			if c.odds.record(err == nil); err != nil {
				return true, err
			}
			begin = nil
			continue
		}
		if batch == nil {
			batch, begin = newBatch(begin...), nil
		}
		if step.chunk != nil {
			step.chunk.queue(batch)
		} else {
			batch.ExecParams(sweepSQL(step.sweep.table, step.sweep.hardDelete), textParameters(step.sweep.version), nil, nil, nil)
		}
	}
	return false, flush()
}
