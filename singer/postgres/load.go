// Package postgres is a Singer target for PostgreSQL. Load is the place to start reading.
//
// One goroutine reads messages and encodes rows (loader). The rows gather in
// transactions, which several connections commit (lanes, writer). A STATE is
// printed once all before it is committed (checkpoints).
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"tap-mongodb/singer"
)

const (
	metricInterval = time.Minute
	// stopGrace is how long the input is still read after a signal. The tap has
	// most often had the signal too, and is writing its last STATE.
	stopGrace = time.Second
)

// ErrInterrupted ends a run that had a signal before its input ended.
var ErrInterrupted = errors.New("interrupted; the next run goes on from the last STATE that was printed")

// Load applies a tap's messages to PostgreSQL, and prints states to out. When
// the input is bad or the context ends, what came before is still committed.
// It may leave a goroutine waiting to read from in.
func Load(ctx context.Context, settings *Settings, in io.Reader, out io.Writer, log *slog.Logger) error {
	config, closeTunnel, err := settings.address.open(ctx)
	if err != nil {
		return err
	}
	defer closeTunnel()
	control := &session{config: config, log: log}
	defer control.close()
	// The first connection is not retried: its failure is most often a wrong setting.
	if err := control.connect(ctx); err != nil {
		return explainConnectError(err)
	}
	server, err := probe(ctx, control.connection)
	if err != nil {
		return fmt.Errorf("reading the server's settings: %w", err)
	}

	writers := make([]applier, settings.MaxParallelism)
	for i := range writers {
		session := &session{config: config, log: log}
		defer session.close()
		writers[i] = &writer{session: session, begin: server.begin}
	}
	work, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	checkpoints := &checkpoints{out: out}
	r := &run{loader: &loader{
		settings: settings, log: log, currentSchema: server.currentSchema, checkpoints: checkpoints,
		catalog: &catalog{control, server.begin, map[string]map[string]bool{}},
		lanes:   startLanes(work, fail, writers, checkpoints), stamper: newStamper(time.Now()),
		streams: map[string]*stream{}, tables: map[tableName]*table{},
	}}
	defer r.loader.lanes.running.Wait()
	defer fail(nil)
	return r.finish(work, r.supervise(work, ctx.Done(), in))
}

// run shares the loader between the goroutine that reads, which may wait for
// input at any time, and the one that watches the clock.
type run struct {
	mutex  sync.Mutex
	loader *loader
	// stopped is the first error. No message is taken after it.
	stopped error
}

func (r *run) withLoader(use func(*loader) error) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.stopped == nil {
		r.stopped = use(r.loader)
	}
	return r.stopped
}

// fromClock returns only an error of its own. The reader is about to report an
// earlier one, with the line that it is about.
func (r *run) fromClock(use func(*loader) error) (err error) {
	_ = r.withLoader(func(l *loader) error {
		err = use(l)
		return err
	})
	return err
}

// supervise returns when the input has ended, or something has ended the run.
func (r *run) supervise(ctx context.Context, stop <-chan struct{}, in io.Reader) error {
	ended := make(chan error, 1)
	go func() { ended <- r.read(ctx, singer.NewReader(&gatheringReader{in: in})) }()
	ticks, reports := time.Tick(linger/2), time.Tick(metricInterval)
	var graceOver <-chan time.Time
	for {
		var err error
		select {
		case err := <-ended:
			return err
		case <-ticks:
			err = r.fromClock(func(l *loader) error { return l.tick(ctx) })
		case <-reports:
			err = r.fromClock(func(l *loader) error { l.reportCounts(); return nil })
		case <-stop:
			stop, graceOver = nil, time.After(stopGrace)
		case <-graceOver:
			err = ErrInterrupted
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) read(ctx context.Context, messages *singer.Reader) error {
	for {
		message, err := messages.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("input: %w", err)
		}
		if err := r.withLoader(func(l *loader) error { return l.handle(ctx, message) }); err != nil {
			return err
		}
		if message.Type == "BATCH" {
			if err := r.readBatch(ctx, message); err != nil {
				return atLine(message.Line, err)
			}
		}
	}
}

func (r *run) readBatch(ctx context.Context, message *singer.Message) error {
	return singer.ReadBatch(message.Encoding, message.Manifest, func(record []singer.Field) error {
		return r.withLoader(func(l *loader) error { return l.addRow(ctx, message, record) })
	})
}

// finish commits what has been read. Its own errors come before the given one,
// since they are about earlier messages.
func (r *run) finish(ctx context.Context, ended error) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stopped = ErrInterrupted
	unprepared := r.loader.prepareTables(ctx)
	if err := r.loader.lanes.drain(ctx); err != nil {
		return err
	}
	r.loader.reportCounts()
	return cmp.Or(unprepared, ended)
}
