// Command target-postgres-fast is a Singer target for PostgreSQL.
package main

import (
	"context"
	"log/slog"
	"os"

	"tap-mongodb/singer/logging"

	"tap-mongodb/singer/cli"
	"tap-mongodb/singer/postgres"
)

const help = `A Singer target for PostgreSQL. It reads messages from stdin, writes states to stdout and logs to stderr.

Examples:

	# Load, and keep the state for the next run.
	tap-mongodb --config config.json --state state.json | target-postgres-fast --config target.json > new-state.json

	# Take the settings from the environment.
	TARGET_POSTGRES_FAST_SQLALCHEMY_URL=postgresql://me@localhost/warehouse target-postgres-fast --config ENV --input messages.jsonl

Exit codes: 0 done, 1 failed or interrupted, 2 bad usage or settings.`

type flags struct {
	cli.Flags
	Input string `placeholder:"FILE" help:"Read the messages from a file, not from stdin."`
}

func main() {
	var options flags
	cli.Program{
		About: postgres.About, EnvPrefix: postgres.EnvPrefix, Help: help, Flags: &options, Run: options.run,
		Messages: os.Stdin, Interrupted: postgres.ErrInterrupted,
		Blocked: "interrupted, and PostgreSQL is not answering; the next run goes on from the last STATE that was printed",
	}.Main()
}

func (f *flags) run(ctx context.Context, log *logging.Log) error {
	settings, err := postgres.LoadSettings(f.Config)
	if err != nil {
		return cli.BadInput(err)
	}
	log.Hide(settings.Secrets()...)
	in := os.Stdin
	if f.Input != "" && f.Input != "-" {
		if in, err = os.Open(f.Input); err != nil {
			return cli.BadInput(err)
		}
		defer in.Close()
	}
	return postgres.Load(ctx, settings, in, os.Stdout, slog.New(log))
}
