// Command tap-mongodb is a Singer tap for MongoDB.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"tap-mongodb/singer/logging"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/parts"

	"golang.org/x/term"

	"tap-mongodb/singer"
	"tap-mongodb/singer/cli"
	"tap-mongodb/tap"
	"tap-mongodb/tap/progress"
)

const progressInterval = 30 * time.Second

func main() {
	var options flags
	cli.Program{
		About: tap.About, EnvPrefix: config.EnvPrefix, Help: help, Flags: &options,
		Run: func(ctx context.Context, log *logging.Log) error {
			err := run(ctx, &options, log)
			if _, isInput := errors.AsType[config.InputError](err); isInput {
				return cli.BadInput(err)
			}
			return err
		},
		Messages: os.Stdout, Interrupted: tap.ErrInterrupted,
		Blocked: "interrupted, and the target is not reading; the next run goes on from the last STATE that it saved",
	}.Main()
}

func run(ctx context.Context, options *flags, log *logging.Log) error {
	if options.Merge {
		merged, err := parts.Merge(options.Parts, slog.New(log))
		if err != nil {
			return config.InputError{Err: err}
		}
		return json.NewEncoder(os.Stdout).Encode(merged)
	}
	settings, err := config.Load(options.Config)
	if err != nil {
		return err
	}
	log.Hide(settings.Secrets()...)
	catalog, state, err := options.readInputs()
	if err != nil {
		return config.InputError{Err: err}
	}
	if options.Check {
		report, err := tap.Diagnose(ctx, settings, catalog, state, log)
		return errors.Join(options.print(report), err)
	}

	connected, err := tap.Connect(ctx, settings, slog.New(log))
	if err != nil {
		return err
	}
	defer connected.Close()
	if state == nil {
		state = singer.NewState()
	}
	switch {
	case options.Discover:
		if catalog, err = connected.Discover(ctx, state); err != nil {
			return err
		}
		return catalog.Write(os.Stdout)
	case options.Test != "":
		return connected.Sample(ctx, os.Stdout, options.Test == "all")
	case options.Views:
		return connected.Views(ctx, catalog, state, os.Stdout)
	}

	meter, closeMeter := newMeter(log, !options.Verify)
	closeMeter = sync.OnceFunc(closeMeter)
	defer closeMeter()
	if options.Verify {
		report, err := connected.Verify(ctx, catalog, state, meter)
		if closeMeter(); report != nil {
			err = errors.Join(options.print(report), err)
		}
		return err
	}
	job := tap.Job{Catalog: catalog, State: state, Out: os.Stdout, Meter: meter, Pace: tap.DefaultPace}
	if options.Split != nil {
		return connected.Split(ctx, job, *options.Split, options.Parts)
	}
	return connected.Sync(ctx, job)
}

// newMeter draws bars if stderr is a terminal that the records do not go to as well.
func newMeter(log *logging.Log, hasRecords bool) (meter *progress.Meter, closeMeter func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) || (hasRecords && term.IsTerminal(int(os.Stdout.Fd()))) || log.Structured() {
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
