package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	. "tap-mongodb/tap/taptest"
)

func TestTheTapDescribesItselfWithoutSettings(t *testing.T) {
	t.Parallel()
	Contains(t, runTap(t, "--version").ok().stdout, "tap-mongodb ")
	Contains(t, runTap(t, "--help").ok().stdout, "--discover > catalog.json", "--properties", "Exit codes")
	Contains(t, runTap(t, "--about", "--catalog", "left over").ok().stdout, "ssh_tunnel.host_key")
	Contains(t, runTap(t, "--about", "--format", "Markdown").ok().stdout, "| `database` |")
	about := JSON(runTap(t, "--about", "--format=json").ok().stdout).(Object)
	Equal(t, "object", about["settings"].(Object)["type"])
	Contains(t, fmt.Sprint(about["capabilities"]), "discover", "structured-logging")
}

func TestConfigFilesAndTheEnvironmentMerge(t *testing.T) {
	db := newDatabase(t)
	db.Fill("a", 0, 1, 0)
	db.Fill("b", 0, 1, 0)
	first, second := configFile(t, db, Object{"prefix": "first"}), TempFile(t, "a,b.json", `{"prefix": "second", "follow": null}`)
	streams := func(env []string, arguments ...string) (names []string) {
		cmd := exec.Command(binary(t), arguments...)
		cmd.Dir, cmd.Env = filepath.Dir(TempFile(t, ".env", "TAP_MONGODB_PREFIX=dotenv\r\nTAP_MONGODB_FILTER_COLLECTIONS=a, b\r\n")), env
		for _, schema := range execute(t, cmd).output().Of("SCHEMA") {
			names = append(names, schema.Stream)
		}
		return names
	}
	env := []string{"TAP_MONGODB_PREFIX=env", `TAP_MONGODB_FILTER_COLLECTIONS=["b"]`, "TAP_MONGODB__SELECT=x", "TAP_MONGODB_KEEP_NUL=yes"}
	Equal(t, []string{"second_a", "second_b"}, streams(env, "--config", first, "--config", second))
	Equal(t, []string{"env_b"}, streams(env, "--config", "ENV", "--config", first))
	Equal(t, []string{"dotenv_a", "dotenv_b"}, streams([]string{}, "--config", first, "--config", "ENV"))
}

func TestDiscoverSelectAndResume(t *testing.T) {
	db := newDatabase(t)
	db.Fill("c", 0, 2, 0)
	config := configFile(t, db)
	catalog := TempFile(t, "catalog.json", runTap(t, "--config", config, "--discover", "--state", TempFile(t, "state.json", "ignored")).ok().stdout)
	state := string(runTap(t, "--config", config, "--properties", catalog, "--state", TempFile(t, "empty.json", "")).output().State())
	db.Fill("c", 2, 1, 0)
	for _, form := range []string{state, `{"type": "STATE", "value": ` + state + `}`, `{"singer_state": ` + state + `}`, "{}\n" + state + "\r\n\n", "\ufeff" + state} {
		Equal(t, []string{"2"}, runTap(t, "--config", config, "--catalog", catalog, "--state", TempFile(t, "state.json", form)).output().Column("object_id"))
	}

	Equal(t, []string{"0"}, runTap(t, "--config", config, "--test").output().Column("object_id"))
	Equal(t, []string{"0"}, runTap(t, "--test=all", "--config", config, "--catalog", "ignored").output().Column("object_id"))
	Equal(t, 1, len(runTap(t, "--config", config, "--test=schema").output().Messages))
	Contains(t, runTap(t, "--config", config, "--check", "--state", TempFile(t, "state.json", state)).ok().stdout, "2", "its bookmark can resume")
}

func TestErrorsAreTheLastLineAndSetTheExitCode(t *testing.T) {
	db := newDatabase(t)
	db.Fill("c", 0, 1, 0)
	good := configFile(t, db)
	for _, c := range []struct {
		exit      int
		arguments []string
		want      []string
	}{
		{2, nil, []string{"no server is set", "--config"}},
		{2, []string{"--sync"}, []string{"--sync", "--help"}},
		{2, []string{"--config", "missing.json"}, []string{"missing.json", "no such file"}},
		{2, []string{"--config", TempFile(t, "c.json", "{\n\"a\": 1,\n}")}, []string{"c.json", "line 3, column 1"}},
		{2, []string{"--config", configFile(t, db, Object{"exclude_colections": "x"})}, []string{"config.json", `the nearest is "exclude_collections"`}},
		{2, []string{"--config", configFile(t, db, Object{"mongodb_connection_string": db.Cluster.URI + "&maxPoolSize=many"})}, []string{"maxPoolSize"}},
		{2, []string{"--config", good, "--catalog", TempFile(t, "c.json", `{"streams": 1}`)}, []string{"catalog", "streams must be a list", "--discover"}},
		{2, []string{"--config", good, "--state", TempFile(t, "s.json", `{"bookmarks": {"c"`)}, []string{"state", "line 1", "restore it"}},
		{2, []string{"--config", good, "--state", TempFile(t, "s.json", `{"bookmarks": {"c": {"format": 1}}}`)}, []string{"the bookmark of c", "is required"}},
		{1, []string{"--config", configFile(t, db, Object{"database": "Nowhere"})}, []string{`"Nowhere" is missing`}},
		{1, []string{"--config", configFile(t, db, Object{"database": "Nowhere"}), "--check"}, []string{"FAIL"}},
	} {
		ended := runTap(t, c.arguments...)
		ended.fails(c.exit, c.want...)
		Lacks(t, ended.stdout, "{")
	}
}

func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestAnUnreachableServerIsNamed(t *testing.T) {
	t.Parallel()
	address := closedPort(t)
	runTap(t, "--config", TempFile(t, "config.json", Object{"mongodb_connection_string": "mongodb://" + address + "/db"})).
		fails(1, "cannot reach MongoDB", address, "connection refused", "check the host and port")
}

func TestLogsAreStructuredWhenMeltanoAsks(t *testing.T) {
	db := newDatabase(t)
	db.Insert("c", `{"a": "\u0000"}`)
	cmd := exec.Command(binary(t), "--config", configFile(t, db, logBased))
	cmd.Env = []string{"SINGER_SDK_LOG_CONFIG=" + TempFile(t, "log.json",
		`{"root": {"level": "INFO"}, "formatters": {"singer_formatter": {"()": "singer_sdk.logging.StructuredFormatter"}}}`)}
	var seen []string
	for line := range strings.Lines(execute(t, cmd).ok().stderr) {
		Contains(t, line, `"level":`, `"pid":`, `"logger_name":`, `"ts":`, `"thread_name":`, `"app_name":`, `"stream_name":`, `"message":`)
		fields := JSON(line).(Object)
		metric, _ := fields["metric_info"].(Object)
		seen = append(seen, fmt.Sprint(fields["level"], " ", fields["stream_name"], " ", metric["metric"]))
	}
	Equal(t, []string{"info c record_count", "info c replication_lag", "info c sync_duration", "warning c <nil>", "info <nil> <nil>"}, seen)
}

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

func TestAPasswordAppearsInNoOutput(t *testing.T) {
	t.Parallel()
	server := Secure(t)
	db, address := NewDatabase(t, server.Cluster), server.Nodes[0].Address
	db.Fill("c", 0, 1, 0)
	db.Admin(`{"createUser": "$DB", "pwd": "MARKER", "roles": [{"role": "read", "db": "$DB"}]}`)
	host, port, _ := net.SplitHostPort(address)
	user, quick := db.Name(), "serverSelectionTimeoutMS=300"

	ways := func(password string) []Object {
		credentials, _ := json.Marshal(Object{"host": host, "port": port, "username": user, "password": password})
		login := "mongodb://" + user + ":" + password + "@"
		return []Object{
			{"username": user, "password": password},
			{"mongodb_connection_string": login + address},
			{"documentdb_credential_json_string": string(credentials)},
			{"mongodb_connection_string": login + closedPort(t) + "/?" + quick},
			{"mongodb_connection_string": login + address + "/?authMechanism=nonsense"},
			{"mongodb_connection_string": login + address + ":x"},
			{"mongodb_connection_string": "mongo://" + user + ":" + password + "@" + address},
			{"mongodb_connection_string": "mongodb+srv://" + user + ":" + password + "@" + address},
			{"mongodb_connection_string": "mongodb://" + user + ":" + password},
			{"mongodb_connection_string": "mongodb://" + address + "/?tlsCertificateKeyFile=/none&tlsCertificateKeyFilePassword=" + password},
			{"mongodb_connection_string": "mongodb://k:s@" + address + "/?authMechanism=MONGODB-AWS&authMechanismProperties=AWS_SESSION_TOKEN:" + password},
			{"mongodb_connection_string": []string{login + address}},
			{"documentdb_credential_json_string": string(credentials[:len(credentials)-1])},
			{"documentdb_credential_json_extra_options": Object{"tlsCertificateKeyFilePassword": password, "maxPoolSize": "x"}},
			{"password": Object{"value": password}},
			{"pasword": password},
			{"tls_certificate_key": password},
			{"tls_certificate_key": "-----BEGIN PRIVATE KEY-----\n" + password},
			{"ssh_tunnel": Object{"host": host, "username": "u", "private_key": password, "private_key_password": password}},
		}
	}
	succeeded := 0
	for _, password := range []string{"MARKER", "MARKER-wrong", "MARK%zz/ER", "12/MARK?ER@", "MARK@ER/x", "12?MARK=ER", "MARK:ER"} {
		for _, way := range ways(password) {
			config := settings(db, logBased, Object{"tls_ca": server.CA}, way)
			environment := []string{"LOGLEVEL=debug"}
			for name, value := range config {
				text, isText := value.(string)
				if encoded, _ := json.Marshal(value); !isText {
					text = string(encoded)
				}
				environment = append(environment, "TAP_MONGODB_"+strings.ToUpper(name)+"="+text)
			}
			file := TempFile(t, "config.json", config)
			for _, arguments := range [][]string{{"--config", file}, {"--config", "ENV", "--check"}} {
				cmd := exec.Command(binary(t), arguments...)
				cmd.Env = environment
				ended := execute(t, cmd)
				Lacks(t, ended.stdout+ended.stderr, "MARK")
				if ended.exit == 0 {
					succeeded++
				}
			}
		}
	}
	Equal(t, 3*2, succeeded)
}
