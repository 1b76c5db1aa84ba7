//go:build airflow

package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

const dagStateID = "dev:tap-mongodb-to-" + fast

// daemon is a program that runs until it is killed, with all its children.
type daemon struct {
	t    *testing.T
	pid  int
	kill func()
}

func startDaemon(t *testing.T, cmd *exec.Cmd) *daemon {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	Check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	Check(t, cmd.Start())
	d := &daemon{t: t, pid: cmd.Process.Pid}
	var killed atomic.Bool
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := cmd.Wait(); !killed.Load() {
			t.Errorf("%s has ended by itself: %v", cmd, err)
		}
	}()
	d.kill = sync.OnceFunc(func() {
		killed.Store(true)
		// Airflow's children leave its process group. All are stopped first, so that none starts another or reports a death.
		stopped := map[int]bool{}
		for count := -1; count != len(stopped); {
			count = len(stopped)
			for pid := range d.family() {
				stopped[pid] = true
				_ = syscall.Kill(pid, syscall.SIGSTOP)
			}
		}
		for pid := range stopped {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		<-ended
	})
	t.Cleanup(func() {
		if d.kill(); t.Failed() {
			text := readFile(t, log.Name())
			t.Logf("%s:\n%s", cmd, text[max(0, len(text)-4000):])
		}
	})
	return d
}

// family returns the command lines of the daemon and its descendants.
func (d *daemon) family() map[int]string {
	listing, err := exec.Command("ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args=").Output()
	Check(d.t, err)
	family := map[int]string{}
	for count := -1; count != len(family); {
		count = len(family)
		for line := range strings.Lines(string(listing)) {
			var pid, parent int
			if _, err := fmt.Sscan(line, &pid, &parent); err == nil && (pid == d.pid || family[parent] != "") {
				family[pid] = line
			}
		}
	}
	return family
}

var partOption = regexp.MustCompile(`--state-id-suffix=part-(\d+)`)

// part returns the number of the part that a worker is loading, or 0.
func (d *daemon) part() (number int) {
	for _, line := range d.family() {
		if match := partOption.FindStringSubmatch(line); match != nil {
			number, _ = strconv.Atoi(match[1])
		}
	}
	return number
}

func freePort(t *testing.T) string {
	port, err := testserver.FreePort()
	Check(t, err)
	return port
}

func awaitPort(t *testing.T, port string) {
	Eventually(t, "a server listens on "+port, func() bool {
		connection, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && connection.Close() == nil
	})
}

// startCelery starts all of Airflow but its workers. Its tables go in the warehouse server's schema public.
func (a *airflow) startCelery() {
	redis, api := freePort(a.t), freePort(a.t)
	startDaemon(a.t, exec.Command(Tool(a.t, "redis-server"), "--bind", "127.0.0.1", "--port", redis, "--save", "", "--dir", a.t.TempDir()))
	a.env = append(a.env,
		"AIRFLOW__CORE__EXECUTOR=CeleryExecutor",
		"AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=false",
		"AIRFLOW__CORE__EXECUTION_API_SERVER_URL=http://127.0.0.1:"+api+"/execution/",
		"AIRFLOW__API__BASE_URL=http://127.0.0.1:"+api,
		"AIRFLOW__API_AUTH__JWT_SECRET="+rand.Text()+rand.Text()+rand.Text(),
		"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=postgresql+psycopg://postgres@"+a.table.Server.Address+"/postgres",
		"AIRFLOW__CELERY__BROKER_URL=redis://127.0.0.1:"+redis+"/0",
		"AIRFLOW__CELERY__RESULT_BACKEND=redis://127.0.0.1:"+redis+"/1",
		"AIRFLOW__CELERY__OPERATION_TIMEOUT=60",
		"AIRFLOW__CELERY__SYNC_PARALLELISM=1",
		"AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT=20",
		"AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL=2",
	)
	execute(a.t, a.cli("db", "migrate")).ok()
	execute(a.t, a.cli("dags", "reserialize")).ok()
	startDaemon(a.t, a.cli("api-server", "--host", "127.0.0.1", "--port", api, "--workers", "1", "--apps", "execution"))
	startDaemon(a.t, a.cli("scheduler", "--skip-serve-logs"))
	awaitPort(a.t, redis)
	awaitPort(a.t, api)
}

// await is Eventually for steps that take minutes. It ends at once when a round or a daemon fails.
func (a *airflow) await(what string, holds func() bool) {
	a.t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if a.t.Failed() || a.count(`dag_run where state = 'failed'`) > 0 || time.Now().After(deadline) {
			a.t.Fatalf("gave up waiting until %s; the tasks: %q", what,
				a.table.Rows(`select task_id, map_index, state, try_number from public.task_instance order by start_date`))
		}
	}
	a.t.Log(what)
}

func (a *airflow) count(rows string) int {
	count, err := strconv.Atoi(a.table.Rows(`select count(*) from public.` + rows)[0])
	Check(a.t, err)
	return count
}

func TestCeleryFinishesTheLoadThoughAWorkerIsKilled(t *testing.T) {
	a := newAirflow(newLoad(t, fast, mirror))
	documents := make([]any, 60_000)
	for i := range documents {
		pad := make([]byte, 500) // random, so that compression does not widen the link
		_, _ = rand.Read(pad)
		documents[i] = bson.M{"_id": i, "pad": fmt.Sprintf("%x", pad)}
	}
	a.source.Insert("c", documents...)
	// The link is too narrow for one round to carry the collection.
	link, err := testserver.NewProxy(a.source.Cluster.Nodes[0].Address, testserver.Link{Megabits: 8})
	Check(t, err)
	t.Cleanup(link.Close)
	a.config["mongodb_connection_string"] = link.URI
	a.config["warehouse"] = Object{"url": a.table.Server.URL(), "schema": a.table.Schema}

	a.startCelery()
	var workers []*daemon
	var projects []*testserver.Meltano
	for i := range 2 {
		project := a.project()
		cmd := a.cli("celery", "worker", "--skip-serve-logs", "--concurrency", "1", "--celery-hostname", fmt.Sprint("worker", i, "@localhost"),
			"--pid", filepath.Join(t.TempDir(), "pid"))
		cmd.Env = append(cmd.Env, "MELTANO_PROJECT_ROOT="+project.Folder, "TMPDIR="+t.TempDir())
		workers, projects = append(workers, startDaemon(t, cmd)), append(projects, project)
	}
	execute(t, a.cli("dags", "trigger", dagID, "--conf", `{"parts": 2, "round_seconds": 12}`)).ok()
	stopWriting := a.write(1, 3000)

	var part int
	a.await("the first worker has a part", func() bool { part = workers[0].part(); return part > 0 })
	left := func() string { return a.saved(fmt.Sprint(dagStateID, ":part-", part)).Get("bookmarks.c.ranges").Raw }
	var dealt string
	a.await("its share is known", func() bool { dealt = left(); return dealt != "" })
	a.await("it has saved some progress", func() bool { now := left(); return now != "" && now != dealt })
	Equal(t, part, workers[0].part())
	workers[0].kill()

	a.await("a second round is due", func() bool { return a.count(`dag_run`) > 1 })
	Equal(t, 1, a.count(fmt.Sprintf(`task_instance where task_id = 'load_part' and map_index = %d and try_number > 1 and state = 'success'`, part-1)))
	stopWriting()
	// The later rounds go round the narrow link.
	settings, err := os.OpenFile(filepath.Join(projects[1].Folder, ".env"), os.O_WRONLY|os.O_APPEND, 0)
	Check(t, err)
	_, err = fmt.Fprintf(settings, "TAP_MONGODB_MONGODB_CONNECTION_STRING=%s\n", a.source.Cluster.URI)
	Check(t, err)
	Check(t, settings.Close())
	a.await("every round has succeeded", func() bool { return a.count(`dag_run where state <> 'success'`) == 0 })

	state := TempFile(t, "state.json", a.meltano(projects[1], "state", "get", dagStateID))
	catalog := TempFile(t, "catalog.json", a.meltano(projects[1], "invoke", "--dump=catalog", "tap-mongodb"))
	Contains(t, a.meltano(projects[1], "invoke", "tap-mongodb", "--verify", "--state", state, "--catalog", catalog), "equal")
	a.table.Mirrors(a.source, "c")
}
