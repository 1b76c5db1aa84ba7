package main

import (
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

// pipe feeds a tap's output to a target, and returns a file of what the target printed.
func pipe(t *testing.T, messages result, target string, config Object) (statePath string) {
	t.Helper()
	cmd := exec.Command(Tool(t, target), "--config", TempFile(t, "target.json", config))
	cmd.Stdin = strings.NewReader(messages.ok().stdout)
	return TempFile(t, "state.json", execute(t, cmd).ok().stdout)
}

// loadThreeTimes makes a first load, then one of changes, then a full refresh that has a row to sweep.
func (w *warehouse) loadThreeTimes(target string, config Object, afterChanges func()) {
	w.Fill("c", 0, 4, 0)
	tap := configFile(w.t, w.Database, logBased)
	state := pipe(w.t, runTap(w.t, "--config", tap), target, config)
	w.change("c")
	pipe(w.t, runTap(w.t, "--config", tap, "--state", state), target, config)
	afterChanges()
	w.Delete("c", `{"_id": 3}`)
	pipe(w.t, runTap(w.t, "--config", tap), target, config)
}

func TestTargetJSONLAppendsDeletesAndIgnoresSweeps(t *testing.T) {
	w, folder := newWarehouse(t), t.TempDir()
	w.loadThreeTimes("target-jsonl", Object{"destination_path": folder, "do_timestamp_file": false, "disable_collection": true}, func() {})
	text, err := os.ReadFile(filepath.Join(folder, "c.jsonl"))
	Check(t, err)
	Equal(t, []int{4 + 4 + 3, 1}, []int{strings.Count(string(text), "\n"), strings.Count(string(text), "_sdc_deleted_at")})
}

func TestTargetCSVWritesDeletesAsRows(t *testing.T) {
	w, folder := newWarehouse(t), t.TempDir()
	rows := func() [][]string {
		file, err := os.Open(filepath.Join(folder, "c.csv"))
		Check(t, err)
		defer file.Close()
		all, err := csv.NewReader(file).ReadAll()
		Check(t, err)
		return all[1:]
	}
	w.loadThreeTimes("target-csv", Object{"output_path": folder}, func() {
		changes := rows()
		Equal(t, 4, len(changes))
		Contains(t, strings.Join(changes[3], ","), ",delete,")
	})
	Equal(t, 3, len(rows()))
}

func TestPipelinewiseTargetPostgresTakesDeletesAndIgnoresSweeps(t *testing.T) {
	w := newWarehouse(t)
	config := Postgres(t).TargetConfig(w.Name())
	config["dbname"], config["add_metadata_columns"] = config["database"], true
	w.loadThreeTimes("target-pipelinewise", config, func() { w.mirrors("c") })
	Equal(t, len(w.Documents("c", `{}`))+1, len(w.live("c")))
}

func TestTargetPostgresRemovesSweptRowsWithHardDelete(t *testing.T) {
	w := newWarehouse(t)
	config := Postgres(t).TargetConfig(w.Name())
	config["hard_delete"] = true
	w.loadThreeTimes("target-postgres", config, func() { w.mirrors("c") })
	w.mirrors("c")
	Equal(t, len(w.live("c")), len(w.query(`select object_id from $DB.c`)))
}
