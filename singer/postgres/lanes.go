package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// transactionBytes is when a transaction is full. Commits cost little at this size.
	transactionBytes = 2 << 20
	// inFlightBytes bounds the transactions that are sealed and not yet committed.
	inFlightBytes = 40 << 20
	// stepBytes is counted for each step, whose statement takes memory and locks.
	stepBytes = 16 << 10

	// linger is how long rows wait for more while their connection is idle, and
	// maxLinger while it is busy.
	linger    = 20 * time.Millisecond
	maxLinger = 500 * time.Millisecond
)

// transaction is what one lane commits at once.
type transaction struct {
	number int64
	opened time.Time
	steps  []step
	bytes  int
	// chunks holds the chunk that each table's next row may join.
	chunks map[*table]*chunk
	// buffer is lent to the first chunk, which is the only one in a bulk load.
	buffer *[]byte
}

var buffers = sync.Pool{New: func() any {
	buffer := make([]byte, 0, transactionBytes+transactionBytes/8)
	return &buffer
}}

// chunkFor returns the chunk that a row joins.
func (t *transaction) chunkFor(table *table, l *layout) *chunk {
	c := t.chunks[table]
	if c == nil || c.layout != l {
		c = &chunk{layout: l, odds: &table.odds}
		if t.buffer == nil {
			t.buffer = buffers.Get().(*[]byte)
			c.data = *t.buffer
		}
		t.chunks[table], t.steps, t.bytes = c, append(t.steps, step{chunk: c}), t.bytes+stepBytes
	}
	return c
}

// addSweep ends the table's chunk, so that later rows come after the sweep.
func (t *transaction) addSweep(table *table, s *sweep) {
	delete(t.chunks, table)
	t.steps, t.bytes = append(t.steps, step{sweep: s}), t.bytes+stepBytes
}

func (t *transaction) weight() int64 { return int64(min(t.bytes, inFlightBytes)) }

// lane commits transactions one after another, so all that goes through one lane keeps its order.
type lane struct {
	open   *transaction
	sealed chan *transaction
	// unfinished counts the sealed transactions that are not committed.
	unfinished atomic.Int32
}

// lanes fills transactions and has them committed. One goroutine at a time may use it.
type lanes struct {
	all         []*lane
	checkpoints *checkpoints
	inFlight    *semaphore.Weighted
	running     sync.WaitGroup
}

// applier commits steps. Each lane has one of its own.
type applier interface {
	apply(ctx context.Context, steps []step) error
}

// startLanes runs a lane for each applier until the context ends. An error ends it through fail.
func startLanes(ctx context.Context, fail context.CancelCauseFunc, appliers []applier, checkpoints *checkpoints) *lanes {
	l := &lanes{checkpoints: checkpoints, inFlight: semaphore.NewWeighted(inFlightBytes)}
	for _, applier := range appliers {
		lane := &lane{sealed: make(chan *transaction, 1)}
		l.all = append(l.all, lane)
		l.running.Go(func() { fail(l.run(ctx, lane, applier)) })
	}
	return l
}

func (l *lanes) run(ctx context.Context, lane *lane, applier applier) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case t := <-lane.sealed:
			if err := applier.apply(ctx, t.steps); err != nil {
				return err
			}
			if err := l.checkpoints.committed(t.number); err != nil {
				return err
			}
			if t.buffer != nil {
				buffers.Put(t.buffer)
			}
			lane.unfinished.Add(-1)
			l.inFlight.Release(t.weight())
		}
	}
}

// transaction returns the one that a lane is filling.
func (l *lanes) transaction(lane *lane, now time.Time) *transaction {
	if lane.open == nil {
		lane.open = &transaction{number: l.checkpoints.opened(), opened: now, chunks: map[*table]*chunk{}}
	}
	return lane.open
}

// seal hands a lane's transaction over. It waits while PostgreSQL is behind,
// which in turn holds up the tap.
func (l *lanes) seal(ctx context.Context, lane *lane) error {
	t := lane.open
	if t == nil {
		return nil
	}
	if l.inFlight.Acquire(ctx, t.weight()) != nil {
		return context.Cause(ctx)
	}
	lane.open = nil
	lane.unfinished.Add(1)
	select {
	case lane.sealed <- t:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *lanes) sealIfFull(ctx context.Context, lane *lane) error {
	if lane.open.bytes < transactionBytes {
		return nil
	}
	return l.seal(ctx, lane)
}

// sealDue seals the transactions that have waited long enough for more rows.
func (l *lanes) sealDue(ctx context.Context, now time.Time) error {
	for _, lane := range l.all {
		if lane.open == nil {
			continue
		}
		if age, unfinished := now.Sub(lane.open.opened), lane.unfinished.Load(); (unfinished == 0 && age >= linger) || (unfinished == 1 && age >= maxLinger) {
			if err := l.seal(ctx, lane); err != nil {
				return err
			}
		}
	}
	return nil
}

// drain returns when everything so far is committed.
func (l *lanes) drain(ctx context.Context) error {
	for _, lane := range l.all {
		if err := l.seal(ctx, lane); err != nil {
			return err
		}
	}
	if l.inFlight.Acquire(ctx, inFlightBytes) != nil {
		return context.Cause(ctx)
	}
	l.inFlight.Release(inFlightBytes)
	return nil
}
