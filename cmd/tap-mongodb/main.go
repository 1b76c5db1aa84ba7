// Command tap-mongodb is a Singer tap for MongoDB.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/term"

	"tap-mongodb/singer"
	"tap-mongodb/tap"
	"tap-mongodb/tap/progress"
)

const (
	exitFailure  = 1
	exitBadInput = 2

	// stopDeadline ends a stopping run whose output is blocked.
	stopDeadline     = 4 * time.Second
	progressInterval = 30 * time.Second
)

// Most of the heap is a few large buffers, so collecting is cheap, and may be done
// before the heap has doubled. The ballast, which is never touched and so takes
// no memory, keeps a small heap from being collected all the time.
const gcPercent = 40

var ballast = make([]byte, 12<<20)

func main() {
	defer runtime.KeepAlive(ballast)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	log := singer.NewLog(os.Stderr, tap.Name, tap.EnvPrefix)
	options, err := parseFlags(os.Args[1:])
	if err == nil {
		err = run(stopOnSignal(log), options, log)
	}
	if err != nil {
		slog.New(log).Error(err.Error())
		if _, isInput := errors.AsType[tap.InputError](err); isInput {
			os.Exit(exitBadInput)
		}
		os.Exit(exitFailure)
	}
}

// stopOnSignal returns a context that ends on SIGINT or SIGTERM.
func stopOnSignal(log *singer.Log) context.Context {
	// A target that exits should give a write error, not kill us without a word.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	resizePipe(os.Stdout, runningPipeBytes)
	go func() {
		<-signals
		stop(tap.ErrInterrupted)
		resizePipe(os.Stdout, stoppingPipeBytes)
		time.Sleep(stopDeadline)
		// Meltano may have stopped reading stderr too.
		time.AfterFunc(time.Second/2, func() { os.Exit(exitFailure) })
		slog.New(log).Error("interrupted, and the target is not reading; the next run goes on from the last STATE that it saved")
		os.Exit(exitFailure)
	}()
	return ctx
}

func run(ctx context.Context, options *flags, log *singer.Log) error {
	switch {
	case options.Version:
		_, err := fmt.Println(tap.Name, version())
		return err
	case options.About:
		return tap.About(version()).Write(os.Stdout, options.Format)
	}

	settings, err := tap.LoadSettings(options.Config)
	if err != nil {
		return err
	}
	log.Hide(settings.Secrets()...)
	catalog, state, err := options.readInputs()
	if err != nil {
		return tap.InputError{Err: err}
	}
	if options.Check {
		return tap.Diagnose(ctx, settings, catalog, state, os.Stdout, log)
	}

	connected, err := tap.Connect(ctx, settings, slog.New(log))
	if err != nil {
		return err
	}
	defer connected.Close()
	if options.Discover {
		if catalog, err = connected.Discover(ctx, state); err != nil {
			return err
		}
		return catalog.Write(os.Stdout)
	}

	meter, closeMeter := newMeter(log)
	defer closeMeter()
	job := tap.Job{Catalog: catalog, State: state, Out: os.Stdout, Meter: meter, Pace: tap.DefaultPace}
	if options.Test != "" {
		return connected.Sample(ctx, job, options.Test == "all")
	}
	if job.State == nil {
		job.State = singer.NewState()
	}
	return connected.Sync(ctx, job)
}

// newMeter draws bars if stderr is a terminal that the records do not go to as well.
func newMeter(log *singer.Log) (meter *progress.Meter, closeMeter func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) || term.IsTerminal(int(os.Stdout.Fd())) || log.Structured() {
		meter = progress.New(slog.New(log), nil, progressInterval)
		return meter, meter.Close
	}
	meter = progress.New(slog.New(log), os.Stderr, progressInterval)
	log.Redirect(meter.Terminal())
	return meter, func() {
		meter.Close()
		log.Redirect(os.Stderr)
	}
}
