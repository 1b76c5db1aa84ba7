package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tap-mongodb/tap/testserver"
)

// The two loaders, by the names of their programs and plugins.
const stock, fast = "target-postgres", "target-postgres-fast"

// warehouse is a PostgreSQL at its default settings, and so durable. Every run loads the schema "run".
type warehouse struct {
	*testserver.Postgres
	admin *pgx.Conn
}

func startWarehouse() *warehouse {
	server := must(testserver.StartDurablePostgres())
	w := &warehouse{server, must(server.Connect(ctx))}
	w.clear()
	return w
}

func (w *warehouse) exec(sql string) { must(w.admin.Exec(ctx, sql)) }

// clear ends with a checkpoint, so that one run does not pay for the last.
func (w *warehouse) clear() {
	for _, table := range w.tables() {
		w.exec("drop table " + table)
	}
	w.exec("create schema if not exists run")
	w.exec("checkpoint")
}

func (w *warehouse) tables() []string {
	return must(pgx.CollectRows(must(w.admin.Query(ctx, "select format('run.%I', tablename) from pg_tables where schemaname = 'run'")), pgx.RowTo[string]))
}

// expect returns a function that checks the number of rows which meet a condition, and clears them away.
func (w *warehouse) expect(want int, condition string) func() {
	return w.expectBetween(want, want, condition)
}

func (w *warehouse) expectBetween(least, want int, condition string) func() {
	return func() {
		total := 0
		for _, table := range w.tables() {
			var rows int
			check(w.admin.QueryRow(ctx, fmt.Sprintf("select count(*) from %s where %s", table, condition)).Scan(&rows))
			total += rows
		}
		if total < least || total > want {
			log.Panicf("the load gave %d of %d rows", total, want)
		}
		w.clear()
	}
}

const liveRows = "_sdc_deleted_at is null"

// piped is the tap into a loader at its best settings, which reaches the server at the address.
func (b *bench) piped(w *warehouse, j job, loader, address string) contender {
	config, program := w.TargetConfig("run"), b.loader
	_, port, _ := net.SplitHostPort(address)
	if config["port"] = must(net.LookupPort("tcp", port)); loader == stock {
		config["use_copy"], program = true, must(testserver.Tool(stock))
	}
	return contender{
		name: loader, once: loader == stock, verify: w.expect(j.lines, liveRows),
		command: slices.Concat(b.ours(j).command, []string{pipeWord, program, "--config", b.file(config)}),
	}
}

// throughMeltano is `meltano run` in a new project, with the loader at its defaults.
func (b *bench) throughMeltano(w *warehouse, j job, tap, loader string) contender {
	const plugin = "tap-mongodb"
	program, settings := b.tap, object{"replication_method": j.method, "log_based_key": "object_id"}
	if tap == python {
		program, settings = "python-tap", nil
	}
	return contender{name: tap + " into " + loader, once: loader == stock, verify: w.expect(j.lines, liveRows), prepare: func() *exec.Cmd {
		project := must(testserver.NewMeltano(must(os.MkdirTemp(b.folder, "")), program))
		check(project.Use(fast, b.loader))
		project.Configure(plugin, j.config(settings))
		project.Configure(loader, w.TargetConfig("run"))
		project.Configure(stock, object{"use_copy": false})
		if j.state != nil {
			project.Plugin(plugin)["state"] = b.file(j.state)
			project.Plugin(plugin)["metadata"] = object{"*": object{"replication-method": j.method}}
		}
		check(must(project.Prepare("state", "list")).Run()) // this creates the project's database
		return must(project.Prepare("run", plugin, loader))
	}}
}

// keep runs a load untimed, moves its table out of the way, and returns its last state.
func (w *warehouse) keep(load contender, table string) (state []byte) {
	var states strings.Builder
	for _, cmd := range startPipeline(quietly(load.command), &states) {
		check(cmd.Wait())
	}
	w.exec("create table " + table + " (like run.c0 including all); insert into " + table + " table run.c0")
	w.clear()
	lines := strings.Split(strings.TrimSpace(states.String()), "\n")
	return []byte(lines[len(lines)-1])
}

// quietly keeps both commands of a pipeline from logging.
func quietly(pipeline []string) []string {
	prefix, at := []string{"env", "LOGLEVEL=error"}, slices.Index(pipeline, pipeWord)+1
	return slices.Concat(prefix, pipeline[:at], prefix, pipeline[at:])
}
