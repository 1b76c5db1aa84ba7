package main

import (
	"bytes"
	"errors"
	"maps"
	"os/exec"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

func TestMain(m *testing.M) { Main(m) }

var built = Shared(func() (testserver.Program, error) { return testserver.Build("tap-mongodb") })

func binary(t *testing.T) string { return string(built(t)) }

// result is a program that has ended.
type result struct {
	t              *testing.T
	stdout, stderr string
	exit           int
}

func execute(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if _, exited := errors.AsType[*exec.ExitError](cmd.Run()); !exited && cmd.ProcessState == nil {
		t.Fatalf("%s did not start", cmd)
	}
	return result{t, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func runTap(t *testing.T, arguments ...string) result {
	t.Helper()
	return execute(t, exec.Command(binary(t), arguments...))
}

func (r result) ok() result {
	r.t.Helper()
	if r.exit != 0 {
		r.t.Fatalf("exit code %d\n%s\n%s", r.exit, r.stdout[max(0, len(r.stdout)-2000):], r.stderr[max(0, len(r.stderr)-6000):])
	}
	return r
}

// fails checks the exit code, and the last line on stderr.
func (r result) fails(exit int, parts ...string) {
	r.t.Helper()
	lines := strings.Split(strings.TrimSpace(r.stderr), "\n")
	Contains(r.t, lines[len(lines)-1], append(parts, "ERROR")...)
	Equal(r.t, exit, r.exit)
}

func (r result) output() *Output {
	r.t.Helper()
	return ParseOutput(r.t, []byte(r.ok().stdout), r.stderr)
}

func newDatabase(t *testing.T) *Database {
	t.Parallel()
	return NewDatabase(t, OneNode(t))
}

func settings(db *Database, more ...Object) Object {
	config := Object{"mongodb_connection_string": db.Cluster.URI, "database": db.Name()}
	for _, each := range more {
		maps.Copy(config, each)
	}
	return config
}

func configFile(t *testing.T, db *Database, more ...Object) string {
	return TempFile(t, "config.json", settings(db, more...))
}

var logBased = Object{"replication_method": "LOG_BASED"}
