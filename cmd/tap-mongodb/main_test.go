package main

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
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
	Equal(t, []string{"dotenv_a", "dotenv_b"}, streams([]string{"TAP_MONGODB_PORT=1", "TAP_MONGODB_SERVICE_HOST=h"}, "--config", first, "--config", "ENV"))

	for _, misplaced := range []string{"TAP_MONGODB_EXCLUDE_FIELDS", "TAP_MONGODB_COLLECTIONS_A_EXCLUDE_FIELDS"} {
		cmd := exec.Command(binary(t), "--config", first, "--config", "ENV")
		cmd.Env = []string{misplaced + "=password"}
		execute(t, cmd).fails(2, misplaced, "inside TAP_MONGODB_COLLECTIONS")
	}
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
	Contains(t, runTap(t, "--config", config, "--check", "--state", TempFile(t, "state.json", state)).ok().stdout, "3 documents", "its bookmark can resume")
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
	Equal(t, []string{"info c replication_lag_at_start", "info c oplog_margin", "info c record_count", "info c replication_lag", "info c sync_duration", "warning c <nil>", "info <nil> <nil>"}, seen)
}
