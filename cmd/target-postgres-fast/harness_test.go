package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

func TestMain(m *testing.M) { Main(m) }

var (
	builtLoader    = Shared(func() (testserver.Program, error) { return testserver.Build("target-postgres-fast") })
	builtTap       = Shared(func() (testserver.Program, error) { return testserver.Build("tap-mongodb") })
	securePostgres = Shared(testserver.StartSecurePostgres)
)

func ours(t *testing.T) string  { return string(builtLoader(t)) }
func stock(t *testing.T) string { return Tool(t, "target-postgres") }

// warehouse adds the ways to load a schema.
type warehouse struct {
	*Warehouse
	t *testing.T
}

func newWarehouse(t *testing.T, settings ...Object) *warehouse {
	t.Parallel()
	return warehouseOn(t, securePostgres(t).Postgres, settings...)
}

func warehouseOn(t *testing.T, server *testserver.Postgres, settings ...Object) *warehouse {
	w := &warehouse{NewWarehouse(t, server), t}
	for _, each := range settings {
		maps.Copy(w.Config, each)
	}
	return w
}

// waitUntilBlocked returns once a session waits for a lock that the connection holds.
func (w *warehouse) waitUntilBlocked(holder *pgx.Conn) {
	Eventually(w.t, "the loader waits for a lock", func() bool {
		return w.Rows(fmt.Sprintf(`select 1 from pg_stat_activity where %d = any(pg_blocking_pids(pid))`, holder.PgConn().PID())) != nil
	})
}

// hold runs SQL in a transaction that stays open until release.
func (w *warehouse) hold(sql string) (holder *pgx.Conn, release func()) {
	holder = w.Connect()
	_, err := holder.Exec(w.t.Context(), "begin;"+sql)
	Check(w.t, err)
	return holder, func() {
		_, err := holder.Exec(w.t.Context(), "commit")
		Check(w.t, err)
	}
}

// through sends the loader's connections to an address on loopback.
func (w *warehouse) through(address string) { _, w.Config["port"], _ = net.SplitHostPort(address) }

func (w *warehouse) proxy() *testserver.Proxy {
	proxy, err := testserver.NewProxy(w.Server.Address, testserver.Link{})
	Check(w.t, err)
	w.t.Cleanup(proxy.Close)
	w.through(proxy.Address)
	return proxy
}

func (w *warehouse) command(program string) *exec.Cmd {
	return exec.Command(program, "--config", TempFile(w.t, "target.json", w.Config))
}

func (w *warehouse) loadWith(program string, lines ...string) result {
	cmd := w.command(program)
	cmd.Stdin = strings.NewReader(strings.Join(lines, ""))
	return start(w.t, cmd).wait()
}

func (w *warehouse) load(lines ...string) result { return w.loadWith(ours(w.t), lines...) }

// open starts the loader with an input that stays open.
func (w *warehouse) open() *process { return start(w.t, w.command(ours(w.t))) }

// process is a program that is running.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr sharedBuffer
}

type sharedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

func (b *sharedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{t: t, cmd: cmd}
	var err error
	if cmd.Stdin == nil {
		p.stdin, err = cmd.StdinPipe()
		Check(t, err)
	}
	if cmd.Stderr = &p.stderr; cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return p
}

func (p *process) send(lines ...string) {
	p.t.Helper()
	if _, err := io.WriteString(p.stdin, strings.Join(lines, "")); err != nil {
		p.t.Fatal(err, p.stderr.String())
	}
}

// confirms waits until the state with this number has been printed.
func (p *process) confirms(n int) {
	p.t.Helper()
	Eventually(p.t, "the STATE is printed", func() bool {
		Lacks(p.t, p.stderr.String(), " ERROR ")
		return strings.Contains(p.stdout.String(), fmt.Sprintf(`{"n":%d}`, n))
	})
}

// finish ends the input, and waits.
func (p *process) finish() result {
	_ = p.stdin.Close()
	return p.wait()
}

func (p *process) wait() result {
	_ = p.cmd.Wait() // the exit code tells
	return result{p.t, p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// result is a program that has ended.
type result struct {
	t              *testing.T
	stdout, stderr string
	exit           int
}

func (r result) ok() result {
	r.t.Helper()
	if r.exit != 0 {
		r.t.Fatalf("exit code %d\n%s", r.exit, r.stderr[max(0, len(r.stderr)-2000):])
	}
	return r
}

// fails checks the exit code, and the last line on stderr.
func (r result) fails(exit int, parts ...string) result {
	r.t.Helper()
	Contains(r.t, lastLine(r.stderr), append(parts, "ERROR")...)
	Equal(r.t, exit, r.exit)
	return r
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// schema returns a SCHEMA line. The properties are the inside of a JSON object.
func schema(stream, properties string, keys ...string) string {
	return string(singer.SchemaMessage(stream, singer.Schema(`{"type":"object","properties":{`+properties+`}}`), keys, nil))
}

const idAndText = `"id":{"type":"integer"},"v":{"type":["string","null"]}`

func record(stream, fields string) string {
	return fmt.Sprintf(`{"type":"RECORD","stream":%s,"record":%s}`+"\n", singer.Quote(stream), fields)
}

func versioned(stream string, version int, fields string) string {
	return fmt.Sprintf(`{"type":"RECORD","stream":%s,"record":%s,"version":%d,"time_extracted":"2024-05-06T07:08:09.101112+00:00"}`+"\n", singer.Quote(stream), fields, version)
}

// padding makes a few thousand rows enough for COPY and for several connections.
var padding = strings.Repeat("x", 500)

// records returns rows for idAndText, whose text is the padding.
func records(stream string, first, count int) string {
	var lines strings.Builder
	for id := first; id < first+count; id++ {
		lines.WriteString(record(stream, fmt.Sprintf(`{"id":%d,"v":%q}`, id, padding)))
	}
	return lines.String()
}

func state(n int) string { return fmt.Sprintf(`{"type":"STATE","value":{"n":%d}}`+"\n", n) }

func activate(stream string, version int) string {
	return string(singer.ActivateVersionMessage(stream, int64(version)))
}

func batch(t *testing.T, stream string, rows ...string) string {
	return string(singer.BatchMessage(stream, singer.Encoding{Format: "jsonl"}, "file://"+TempFile(t, "batch.jsonl", strings.Join(rows, "\n"))))
}
