package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
)

// start runs the tap until its first record has been read.
func start(t *testing.T, config string) (cmd *exec.Cmd, pipe *os.File, stdout io.Reader, stderr *bytes.Buffer) {
	pipe, writeEnd, err := os.Pipe()
	Check(t, err)
	t.Cleanup(func() { pipe.Close() })
	cmd, stderr = exec.Command(binary(t), "--config", config), &bytes.Buffer{}
	cmd.Stdout, cmd.Stderr = writeEnd, stderr
	Check(t, cmd.Start())
	writeEnd.Close()
	var read bytes.Buffer
	for lines := bufio.NewScanner(io.TeeReader(pipe, &read)); lines.Scan() && !strings.Contains(lines.Text(), `"RECORD"`); {
		continue
	}
	return cmd, pipe, io.MultiReader(&read, pipe), stderr
}

func TestASignalEndsOnAWholeLineAndAStateThoughStdoutIsBlocked(t *testing.T) {
	db := newDatabase(t)
	db.Fill("c", 0, 5000, 1000)
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		config := configFile(t, db)
		cmd, _, stdout, stderr := start(t, config)
		time.Sleep(300 * time.Millisecond) // for the pipe to fill
		Check(t, cmd.Process.Signal(signal))
		_ = cmd.Wait() // nothing is read until it has exited
		result{t, "", stderr.String(), cmd.ProcessState.ExitCode()}.fails(1, "interrupted")
		if runtime.GOOS != "linux" {
			continue // only Linux can make room in a pipe
		}
		written, err := io.ReadAll(stdout)
		Check(t, err)
		first := ParseOutput(t, written, "")
		Equal(t, "STATE", first.Messages[len(first.Messages)-1].Type)
		second := runTap(t, "--config", config, "--state", TempFile(t, "state.json", first.State())).output()
		Equal(t, 5000, len(first.Records())+len(second.Records()))
	}
}

func TestASignalEndsARunWhoseLineCannotBeWritten(t *testing.T) {
	db := newDatabase(t)
	db.Fill("c", 0, 200, 1000)
	db.Fill("c", 200, 1, 5<<20)
	cmd, _, _, stderr := start(t, configFile(t, db))
	time.Sleep(300 * time.Millisecond)
	Check(t, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait()
	result{t, "", stderr.String(), cmd.ProcessState.ExitCode()}.fails(1, "interrupted")
}

func TestFollowEndsCleanlyOnASignal(t *testing.T) {
	db := newDatabase(t)
	db.Fill("c", 0, 1, 0)
	cmd, _, stdout, _ := start(t, configFile(t, db, logBased, Object{"follow": true}))
	Check(t, cmd.Process.Signal(syscall.SIGTERM))
	written, err := io.ReadAll(stdout)
	Check(t, errors.Join(err, cmd.Wait()))
	out := ParseOutput(t, written, "")
	Equal(t, "STATE", out.Messages[len(out.Messages)-1].Type)
}

func TestATargetThatExitsIsNamed(t *testing.T) {
	db := newDatabase(t)
	db.Fill("c", 0, 5000, 1000)
	cmd, pipe, _, stderr := start(t, configFile(t, db))
	pipe.Close()
	_ = cmd.Wait()
	result{t, "", stderr.String(), cmd.ProcessState.ExitCode()}.fails(1, "cannot write to the target")
}
