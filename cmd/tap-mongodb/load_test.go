package main

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

const stock, fast = "target-postgres", "target-postgres-fast"

var builtLoader = Shared(func() (testserver.Program, error) { return testserver.Build(fast) })

// load is the tap, a real loader and PostgreSQL, with the state kept between runs.
type load struct {
	t      *testing.T
	source *Database
	table  *Warehouse
	loader string
	config Object
	// catalog is the text of one, or empty.
	catalog, state string
}

func newLoad(t *testing.T, loader, config string) *load {
	t.Parallel()
	return newLoadFrom(t, OneNode(t), loader, config)
}

func newLoadFrom(t *testing.T, cluster *testserver.Cluster, loader, config string) *load {
	l := &load{t: t, source: NewDatabase(t, cluster), table: NewWarehouse(t, Postgres(t)), loader: string(builtLoader(t))}
	if l.config = settings(l.source); loader == stock {
		l.loader = Tool(t, stock)
	}
	l.set(config)
	return l
}

func eachLoader(t *testing.T, config string, test func(t *testing.T, l *load)) {
	t.Parallel()
	for _, loader := range []string{stock, fast} {
		t.Run(loader, func(t *testing.T) { test(t, newLoad(t, loader, config)) })
	}
}

func (l *load) set(config string) { maps.Copy(l.config, JSON(config).(Object)) }

func (l *load) command(state string, arguments ...string) *exec.Cmd {
	arguments = append(arguments, "--config", TempFile(l.t, "config.json", l.config), "--state", TempFile(l.t, "state.json", state))
	if l.catalog != "" {
		arguments = append(arguments, "--catalog", TempFile(l.t, "catalog.json", l.catalog))
	}
	return exec.Command(binary(l.t), arguments...)
}

func (l *load) tap(arguments ...string) result {
	l.t.Helper()
	return execute(l.t, l.command(l.state, arguments...))
}

func (l *load) loaderCommand() *exec.Cmd {
	return exec.Command(l.loader, "--config", TempFile(l.t, "target.json", l.table.Config))
}

// deliver loads a tap's output, and returns the last state that the loader confirms.
func (l *load) deliver(messages string) string {
	l.t.Helper()
	cmd := l.loaderCommand()
	cmd.Stdin = strings.NewReader(messages)
	states := strings.TrimSpace(execute(l.t, cmd).ok().stdout)
	return states[strings.LastIndexByte(states, '\n')+1:]
}

func (l *load) run() *Output {
	l.t.Helper()
	extracted := l.tap().ok()
	l.state = l.deliver(extracted.stdout)
	return extracted.output()
}

// refresh is --full-refresh, after which Meltano merges the new state into the old one.
func (l *load) refresh() {
	l.t.Helper()
	old := l.state
	l.state = ""
	l.run()
	l.state = string(mergeStates([]byte(old), []byte(l.state)))
}

func mergeStates(older, newer []byte) []byte {
	if newer[0] != '{' {
		return newer
	}
	merged := singer.Members(older)
	for _, member := range singer.Members(newer) {
		merged.Set(member.Name, mergeStates(merged.Get(member.Name), member.Value))
	}
	return merged.JSON()
}

// discover makes the catalog anew, and lets the test change its one stream.
func (l *load) discover(change func(*singer.Entry)) {
	l.t.Helper()
	catalog, err := singer.ParseCatalog([]byte(l.tap("--discover").ok().stdout))
	Check(l.t, err)
	change(catalog.Streams[0])
	var text strings.Builder
	Check(l.t, catalog.Write(&text))
	l.catalog = text.String()
}

// selecting switches off each column that may be, and that is not wanted.
func selecting(wanted func(column string) bool) func(*singer.Entry) {
	return func(entry *singer.Entry) {
		for i, metadata := range entry.Metadata[1:] {
			entry.Metadata[1+i].Choices.Selected = new(singer.Flag(wanted(metadata.Breadcrumb[1])))
		}
	}
}

func declaring(properties string) func(*singer.Entry) {
	return func(entry *singer.Entry) {
		columns := entry.Schema.Properties()
		for _, property := range singer.Members([]byte(properties)) {
			columns.Set(property.Name, property.Value)
		}
		entry.Schema = entry.Schema.WithProperties(columns)
	}
}

// holdsNowhere checks every column of every row of the table c, deleted ones too.
func (l *load) holdsNowhere(text string) {
	l.t.Helper()
	l.table.Has(`select c::text from c where c::text like '%` + text + `%'`)
}

// underMeltano returns `meltano run` for the load, and the tap's plugin, to be changed in place.
func (l *load) underMeltano() (run func(arguments ...string), tap Object) {
	project, err := testserver.NewMeltano(l.t.TempDir(), binary(l.t))
	Check(l.t, err)
	Check(l.t, project.Use(fast, l.loader))
	project.Configure("tap-mongodb", l.config)
	project.Configure(fast, l.table.Config)
	tap = project.Plugin("tap-mongodb")
	tap["pip_url"] = "." // Meltano caches no catalog without one
	return func(arguments ...string) {
		l.t.Helper()
		cmd, err := project.Prepare(append(append([]string{"run", "--no-install"}, arguments...), "tap-mongodb", fast)...)
		Check(l.t, err)
		execute(l.t, cmd).ok()
	}, tap
}

// ownSmallOplog starts a server whose oplog the test may roll.
func ownSmallOplog(t *testing.T) *testserver.Cluster {
	NeedsServers(t)
	cluster, err := testserver.ReplicaSet(1, testserver.SmallOplog...)
	Check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// stalled runs the tap with a reader that pauses when it first sees a text.
func (l *load) stalled(at string, pause time.Duration) string {
	cmd := l.command(l.state)
	out := &stallingWriter{at: at, pause: pause}
	cmd.Stdout = out
	Check(l.t, cmd.Run())
	return out.text.String()
}

type stallingWriter struct {
	text  strings.Builder
	at    string
	pause time.Duration
}

func (w *stallingWriter) Write(data []byte) (int, error) {
	if strings.Contains(string(data), w.at) {
		time.Sleep(w.pause)
		w.pause = 0
	}
	return w.text.Write(data)
}

func startPiped(t *testing.T, first, second *exec.Cmd) {
	reading, writing, err := os.Pipe()
	Check(t, err)
	defer reading.Close()
	defer writing.Close()
	first.Stdout, second.Stdin = writing, reading
	Check(t, first.Start())
	t.Cleanup(func() { _ = first.Process.Kill() })
	Check(t, second.Start())
}

// write changes the documents from the id 1000 on, up to a number of times or until the returned function is called.
func (l *load) write(seed, most int) (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for r, c := NewRandom(seed), l.source.Collection("c"); ctx.Err() == nil && most > 0; most-- {
			time.Sleep(2 * time.Millisecond)
			var err error
			if id := (bson.M{"_id": 1000 + r.IntN(300)}); r.IntN(3) == 0 {
				_, err = c.DeleteOne(context.Background(), id)
			} else {
				_, err = c.UpdateOne(context.Background(), id, bson.M{"$inc": bson.M{"n": 1}}, options.UpdateOne().SetUpsert(true))
			}
			if err != nil {
				l.t.Error(err)
			}
		}
	})
	l.t.Cleanup(func() { cancel(); writer.Wait() })
	return func() { cancel(); writer.Wait() }
}
