package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/testserver"
)

// sling loads one jsonb column with no key, straight into the table, which is its fastest way.
func (b *bench) sling(w *warehouse, j job) contender {
	var proxy *httptest.Server
	verify := w.expect(j.lines, "true")
	return contender{name: "sling", verify: func() { proxy.Close(); verify() }, prepare: func() *exec.Cmd {
		// Its check for updates has no switch, so it gets a proxy that refuses everything.
		proxy = httptest.NewServer(http.NotFoundHandler())
		cmd := exec.Command(must(testserver.Tool("sling")), "run", "--src-conn", "SOURCE", "--src-stream", j.database+".c0",
			"--tgt-conn", "TARGET", "--tgt-object", "run.c0", "--mode", "full-refresh")
		cmd.Env = []string{
			"SOURCE=" + uri(j.server), "TARGET=" + w.URL(), "SLING_DIRECT_INSERT=true", "SLING_SHOW_PROGRESS=false",
			"SLING_DISABLE_TELEMETRY=true", "HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL,
			"HOME=" + b.folder, "SLING_HOME_DIR=" + filepath.Join(b.folder, "sling"), "PATH=" + os.Getenv("PATH"),
		}
		return cmd
	}}
}

// mqBridge loads a keyed jsonb table by COPY, which cannot update a row. It has no telemetry unless a route asks for it.
func (b *bench) mqBridge(w *warehouse, j job) contender {
	route := b.file(object{
		"exit_on_empty": true, "batch_size": 4096, "concurrency": runtime.NumCPU(),
		"input":  object{"mongodb": object{"url": uri(j.server), "database": j.database, "collection": "c0", "consume": "snapshot"}},
		"output": object{"sqlx": object{"url": w.URL(), "table": "run.c0", "columns": "auto", "extra_column": "document", "bulk_copy": true}},
	})
	const script = "import json, sys, mq_bridge; mq_bridge.Route.from_config(json.load(open(sys.argv[1]))).run()"
	return contender{name: "mq-bridge", verify: w.expect(j.lines, "document ? 'note'"), prepare: func() *exec.Cmd {
		w.exec("create table run.c0 (_id text primary key, document jsonb)")
		return exec.Command(must(testserver.Tool("mq-bridge-python")), "-c", script, route)
	}}
}

// serverCopy is the limit: PostgreSQL reads the loader's own rows from binary files, one for each core.
func (b *bench) serverCopy(w *warehouse, j job) contender {
	w.keep(b.piped(w, j, fast, w.Address), "prepared")
	command, parts := []string{must(os.Executable()), "copy", w.URL()}, runtime.NumCPU()
	for part := range parts {
		file := filepath.Join(w.Folder, fmt.Sprint("part", part))
		share := j.lines/parts + 1
		w.exec(fmt.Sprintf("copy (table prepared order by object_id offset %d limit %d) to %s (format binary)", part*share, share, dollarQuoted(file)))
		command = append(command, file)
	}
	return contender{name: "copy", verify: w.expect(j.lines, liveRows), prepare: func() *exec.Cmd {
		w.exec("create table run.c0 (like prepared including all)")
		w.exec("checkpoint")
		return &exec.Cmd{Args: command}
	}}
}

func dollarQuoted(text string) string { return "$text$" + text + "$text$" }

// copyFiles has the server at a URL load each file over a connection of its own.
func copyFiles(arguments []string) {
	var copies errgroup.Group
	for _, file := range arguments[1:] {
		copies.Go(func() error {
			_, err := must(pgx.Connect(ctx, arguments[0])).Exec(ctx, "copy run.c0 from "+dollarQuoted(file)+" (format binary)")
			return err
		})
	}
	check(copies.Wait())
}
