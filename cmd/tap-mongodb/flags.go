package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"tap-mongodb/singer"
	"tap-mongodb/singer/cli"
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
		state, err = singer.ReadState(f.State)
	}
	return catalog, state, err
}

// print writes a report in the format that was asked for.
func (f *flags) print(report interface{ WriteText(io.Writer) error }) error {
	if f.Format != "json" {
		return report.WriteText(os.Stdout)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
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
