package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"tap-mongodb/singer"
	"tap-mongodb/singer/cli"
	"tap-mongodb/tap/parts"
)

const help = `A Singer tap for MongoDB and DocumentDB. It writes messages to stdout and logs to stderr.

Examples:

	# See whether the server, the login and the streams are in order.
	tap-mongodb --config config.json --check

	# List the streams.
	tap-mongodb --config config.json --discover > catalog.json

	# Sync, going on from the last run.
	tap-mongodb --config config.json --state state.json | target-postgres --config target.json > new-state.json

	# Take the settings from the environment.
	TAP_MONGODB_MONGODB_CONNECTION_STRING=mongodb://localhost/shop tap-mongodb --config ENV

Exit codes: 0 done, 1 failed or interrupted, 2 bad usage, settings, catalog or state.`

type flags struct {
	cli.Flags

	Catalog string `aliases:"properties" placeholder:"FILE" help:"The streams to sync (also --properties). Without it, all of them."`
	State   string `placeholder:"FILE" help:"Where to go on from: a state, a STATE message, or a target's output."`

	Discover bool     `xor:"mode" help:"Print the catalog."`
	Check    bool     `xor:"mode" help:"Report on the connection, the streams and their bookmarks."`
	Verify   bool     `xor:"mode" help:"Compare the warehouse's tables with the source. Exits 1 if any differs."`
	Views    bool     `xor:"mode" help:"Print SQL for PostgreSQL views: a typed row for each element of an array, and for each document."`
	Test     testMode `xor:"mode" help:"Print each stream's schema and one record; with --test=schema, only the schemas."`

	Split *int   `xor:"mode" placeholder:"N" help:"Share the scans that are due among N parts, whose states go to --parts."`
	Merge bool   `xor:"mode" help:"Print the state that the parts in --parts add up to."`
	Parts string `placeholder:"DIR" help:"The folder of the parts' states."`
}

// Validate is called by kong.
func (f *flags) Validate() error {
	switch {
	case (f.Split != nil || f.Merge) != (f.Parts != ""):
		return errors.New("--split and --merge need --parts, and nothing else takes it: a part is run with its file as --state")
	case f.Split != nil && (*f.Split < 1 || *f.Split > parts.Most):
		return fmt.Errorf("--split must be from 1 to %d", parts.Most)
	}
	return nil
}

// readInputs returns nil for what was not given. Meltano passes both to
// discovery too, which uses the state if it can, and must work whatever they hold.
func (f *flags) readInputs() (catalog *singer.Catalog, state *singer.State, err error) {
	switch {
	case f.Discover:
		state, _ = singer.ReadState(f.State)
		return nil, state, nil
	case f.Test != "":
		return nil, nil, nil
	}
	if f.Catalog != "" {
		catalog, err = singer.ReadCatalog(f.Catalog)
	}
	if f.State != "" && err == nil {
		if state, err = singer.ReadState(f.State); err == nil {
			err = parts.CheckFile(f.State, state)
		}
	}
	return catalog, state, err
}

// print writes a report in the format that was asked for.
func (f *flags) print(report interface{ WriteText(io.Writer) error }) error {
	if f.Format != "json" {
		return report.WriteText(os.Stdout)
	}
	return singer.WriteIndented(os.Stdout, report)
}

// testMode is a flag whose value may be left out.
type testMode string

func (m *testMode) IsBool() bool { return true }

func (m *testMode) Decode(ctx *kong.DecodeContext) error {
	*m = "all"
	if ctx.Scan.Peek().IsValue() {
		*m = testMode(strings.ToLower(ctx.Scan.Pop().String()))
	}
	if *m != "all" && *m != "schema" {
		return fmt.Errorf("must be all or schema")
	}
	return nil
}
