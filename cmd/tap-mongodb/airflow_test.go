package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

const dagID = "tap_mongodb_load"

// airflow is an Airflow home with the example DAG, and the state backend that its workers share.
type airflow struct {
	*load
	states string
	env    []string
}

func newAirflow(l *load) *airflow {
	return &airflow{l, l.t.TempDir(), []string{
		"PATH=" + filepath.Dir(Tool(l.t, "meltano")) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"AIRFLOW_HOME=" + l.t.TempDir(),
		"AIRFLOW__CORE__DAGS_FOLDER=" + filepath.Join(testserver.Root(), "examples"),
		"AIRFLOW__CORE__LOAD_EXAMPLES=false",
		"AIRFLOW__CORE__HOSTNAME_CALLABLE=socket.gethostname",
		"AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT=300",
		"MELTANO_SEND_ANONYMOUS_USAGE_STATS=false", "MELTANO_CLI_DISABLE_VERSION_CHECK=true",
		"SCARF_ANALYTICS=false", "DO_NOT_TRACK=1", "NO_COLOR=1", "PYTHONDONTWRITEBYTECODE=1",
	}}
}

// project makes a worker's copy. Only the tap's load_schema names the schema, so the DAG must pass that to the loader.
func (a *airflow) project() *testserver.Meltano {
	project, err := testserver.NewMeltano(a.t.TempDir(), binary(a.t))
	Check(a.t, err)
	Check(a.t, project.Use(fast, a.loader))
	project.Configure("tap-mongodb", a.config)
	project.Configure(fast, a.table.Config)
	delete(project.Plugin(fast)["config"].(Object), "default_target_schema")
	project.Plugin("tap-mongodb")["load_schema"] = a.table.Schema
	Check(a.t, os.WriteFile(filepath.Join(project.Folder, ".env"), []byte("MELTANO_STATE_BACKEND_URI=file://"+a.states+"\n"), 0o600))
	a.meltano(project, "state", "list") // makes the system database, as `meltano install` would
	return project
}

func (a *airflow) meltano(project *testserver.Meltano, arguments ...string) string {
	a.t.Helper()
	cmd, err := project.Prepare(arguments...)
	Check(a.t, err)
	return execute(a.t, cmd).ok().stdout
}

func (a *airflow) cli(arguments ...string) *exec.Cmd {
	cmd := exec.Command(Tool(a.t, "airflow"), arguments...)
	cmd.Dir, cmd.Env = a.t.TempDir(), append(os.Environ(), a.env...)
	return cmd
}

// saved reads the backend's file, which is quicker than asking Meltano. It is empty while Meltano writes it.
func (a *airflow) saved(stateID string) gjson.Result {
	text, _ := os.ReadFile(filepath.Join(a.states, stateID, "state.json"))
	return gjson.GetBytes(text, "completed.singer_state")
}

func TestTheExampleDAGLoadsInParts(t *testing.T) {
	a := newAirflow(newLoad(t, fast, mirror))
	a.source.Fill("c", 0, 2000, 1000)
	a.source.Fill("small", 0, 5, 0)
	a.source.Fill("missing", 0, 5, 0)
	// The DAG takes over a load that has begun, and whose bookmark of a missing collection can never finish.
	a.split(1)
	a.table.Exec("drop table c, small")
	a.source.Command(`{"drop": "missing"}`)
	// Its user has a tap that inherits and would follow for ever, and a suffix to the state id.
	const pipeline = "dev:tap-mongodb-cdc-to-" + fast
	const stateID = pipeline + ":eu"
	project := a.project()
	project.Configure("tap-mongodb-cdc", Object{"follow": true})
	project.Plugin("tap-mongodb-cdc")["load_schema"] = a.table.Schema
	example, err := os.ReadFile(filepath.Join(testserver.Root(), "examples", "airflow_dag.py"))
	Check(t, err)
	edited := strings.NewReplacer(`TAP = "tap-mongodb"`, `TAP = "tap-mongodb-cdc"`, `SUFFIX = ""`, `SUFFIX = "eu"`).Replace(string(example))
	a.env = append(a.env, "AIRFLOW__CORE__DAGS_FOLDER="+filepath.Dir(TempFile(t, "dag.py", edited)))
	a.meltano(project, "state", "set", "--force", stateID, `{"singer_state": `+a.state+`}`)
	a.env = append(a.env, "MELTANO_PROJECT_ROOT="+project.Folder)

	execute(t, a.cli("db", "migrate")).ok()
	ended := execute(t, a.cli("dags", "test", dagID, "--conf", `{"parts": 2}`)).ok()
	Contains(t, ended.stdout+ended.stderr, "merged 2 parts; 0 streams have some of their scan left", "The load is done.")
	a.table.Mirrors(a.source, "c")
	a.table.Mirrors(a.source, "small")
	for part := 1; part <= 2; part++ {
		bookmark := a.saved(fmt.Sprint(pipeline, ":part-", part)).Get("bookmarks.c")
		Equal(t, "[]", bookmark.Get("ranges").Raw)
		Equal(t, true, bookmark.Get("elsewhere.0.ranges.0").Exists()) // the other part had a share
	}
	Equal(t, "complete", a.saved(stateID).Get("bookmarks.c.snapshot").String())
}
