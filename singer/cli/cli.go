// Package cli is the command line that a tap and a target have in common: flags,
// --about, --version, logs, signals and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"tap-mongodb/singer/configure"
	"tap-mongodb/singer/logging"

	"github.com/alecthomas/kong"
)

const (
	exitFailure  = 1
	exitBadInput = 2
)

// Flags are those of every program. A program's own flags embed them.
type Flags struct {
	Config  []string `sep:"none" placeholder:"FILE|ENV" help:"A JSON file of settings, or ENV for ${prefix}* variables and ./.env. May be repeated: later files win, and ENV wins over files."`
	About   bool     `help:"Describe the program and its settings."`
	Format  string   `default:"text" help:"The format of a report: text or json, and for --about also markdown."`
	Version bool     `help:"Print the version."`
}

func (f *Flags) common() *Flags { return f }

// Program is a tap or a target.
type Program struct {
	About     func(version string) configure.About
	EnvPrefix string
	// Help comes before the flags in --help.
	Help string
	// Flags points to a struct that embeds Flags, with tags for kong.
	Flags interface{ common() *Flags }
	// Run does the work, once the flags are parsed.
	Run func(ctx context.Context, log *logging.Log) error

	// Messages is the file that Singer's messages pass through.
	Messages *os.File
	// Interrupted is the cause with which a signal ends Run's context.
	Interrupted error
	// Blocked is logged if Run does not return soon after that.
	Blocked string
}

// BadInput marks a fault in the command line or in a file that it names.
func BadInput(err error) error { return inputError{err} }

type inputError struct{ error }

// Most of the heap is a few large buffers, so collecting is cheap, and may be done
// before the heap has doubled. The ballast, which is never touched and so takes
// no memory, keeps a small heap from being collected all the time.
const gcPercent = 40

var ballast = make([]byte, 12<<20)

// Main runs the program, and exits if it fails.
func (p Program) Main() {
	defer runtime.KeepAlive(ballast)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	about := p.About(version())
	log := logging.NewLog(os.Stderr, about.Name, p.EnvPrefix)
	if err := p.run(about, log); err != nil {
		slog.New(log).Error(err.Error())
		if _, isInput := errors.AsType[inputError](err); isInput {
			os.Exit(exitBadInput)
		}
		os.Exit(exitFailure)
	}
}

func (p Program) run(about configure.About, log *logging.Log) error {
	_, err := kong.Must(p.Flags, kong.Name(about.Name), kong.Description(p.Help), kong.Vars{"prefix": p.EnvPrefix}).Parse(os.Args[1:])
	flags := p.Flags.common()
	if flags.Format = strings.ToLower(flags.Format); err == nil && !slices.Contains([]string{"text", "json", "markdown"}, flags.Format) {
		err = errors.New("--format must be text, json or markdown")
	}
	switch {
	case err != nil:
		return BadInput(fmt.Errorf("%w; see --help", err))
	case flags.Version:
		_, err := fmt.Println(about.Name, about.Version)
		return err
	case flags.About:
		return about.Write(os.Stdout, flags.Format)
	}
	return p.Run(p.stopOnSignal(slog.New(log)), log)
}
