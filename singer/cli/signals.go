package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stopDeadline ends a stopping run that is blocked.
const stopDeadline = 4 * time.Second

// A pipe that holds a chunk or two spares a context switch for each 64 kB. On a
// signal it grows to the most that Linux allows by default. That lets a write
// which a stalled target has blocked end on a whole line, with room for a STATE.
const (
	runningPipeBytes  = 256 << 10
	stoppingPipeBytes = 1 << 20
)

// stopOnSignal returns a context that ends on SIGINT or SIGTERM.
func (p Program) stopOnSignal(log *slog.Logger) context.Context {
	// A reader that exits should give a write error, not kill us without a word.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	resizePipe(p.Messages, runningPipeBytes)
	go func() {
		<-signals
		stop(p.Interrupted)
		resizePipe(p.Messages, stoppingPipeBytes)
		time.Sleep(stopDeadline)
		// Meltano may have stopped reading stderr too.
		time.AfterFunc(time.Second/2, func() { os.Exit(exitFailure) })
		log.Error(p.Blocked)
		os.Exit(exitFailure)
	}()
	return ctx
}
