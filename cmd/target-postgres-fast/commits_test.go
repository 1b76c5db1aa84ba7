package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	. "tap-mongodb/tap/taptest"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/testserver"
)

func TestRowsAreCommittedWhenTheInputPauses(t *testing.T) {
	w := newWarehouse(t)
	loader := w.open()
	loader.send(schema("t", idAndText, "id"), state(0))
	loader.confirms(0)
	loader.send(record("t", `{"id":1}`), `{"type":"REC`)
	Eventually(t, "the row is visible", func() bool { return w.Rows(`select id from t`) != nil })
}

func TestAStateWaitsForTheRowsBeforeItAndForNoOthers(t *testing.T) {
	w := newWarehouse(t)
	loader := w.open()
	loader.send(schema("slow", idAndText, "id"), schema("quick", idAndText, "id"), state(0))
	loader.confirms(0)
	holder, release := w.hold(`lock table slow`)
	loader.send(record("quick", `{"id":1}`), state(1), record("slow", `{"id":1}`), state(2), record("quick", `{"id":2}`), state(3))
	loader.confirms(1)
	w.waitUntilBlocked(holder)
	Eventually(t, "the later row is visible", func() bool { return len(w.Rows(`select id from quick`)) == 2 })
	Equal(t, `{"n":1}`, lastLine(loader.stdout.String()))
	release()
	loader.confirms(3)
	w.Has(`select id from slow`, "1")
}

func TestASignalCommitsWhatWasReadAndPrintsItsState(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		w := warehouseOn(t, securePostgres(t).Postgres)
		loader := w.open()
		loader.send(schema("t", idAndText, "id"), state(0))
		loader.confirms(0)
		holder, release := w.hold(`lock table t`)
		loader.send(state(1) + record("t", `{"id":1}`))
		w.waitUntilBlocked(holder)
		Check(t, loader.cmd.Process.Signal(signal))
		release()
		Equal(t, `{"n":1}`, lastLine(loader.wait().fails(1, "interrupted").stdout))
		w.Has(`select id from t`, "1")
	}
}

func TestASignalEndsARunThatPostgresHoldsUp(t *testing.T) {
	w := newWarehouse(t)
	loader := w.open()
	loader.send(schema("t", idAndText, "id"), state(0))
	loader.confirms(0)
	holder, _ := w.hold(`lock table t`)
	loader.send(record("t", `{"id":1}`), state(1))
	w.waitUntilBlocked(holder)
	Check(t, loader.cmd.Process.Signal(syscall.SIGTERM))
	Equal(t, `{"n":0}`+"\n", loader.wait().fails(1, "PostgreSQL is not answering").stdout)
}

// cutAtCommit relays connections. Once armed, it ends the next one that sends a
// COMMIT: with that message delivered, or not.
func cutAtCommit(w *warehouse, deliver bool) (armed *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	w.through(listener.Addr().String())
	w.Config["ssl_enable"], w.Config["ssl_mode"], armed = true, "disable", &atomic.Bool{}
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", w.Server.Address)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		buffer := make([]byte, 64<<10)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			if bytes.HasSuffix(buffer[:n], []byte("COMMIT\x00")) && armed.Swap(false) {
				if _ = client.Close(); !deliver {
					return
				}
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return armed
}

func TestACommitWithNoAnswerNeitherLosesNorRepeatsRows(t *testing.T) {
	t.Parallel()
	for _, delivered := range []bool{true, false} {
		for _, keys := range [][]string{nil, {"id"}} {
			w := warehouseOn(t, securePostgres(t).Postgres)
			armed := cutAtCommit(w, delivered)
			loader := w.open()
			loader.send(schema("t", idAndText, keys...), state(0))
			loader.confirms(0)
			armed.Store(true)
			loader.send(records("t", 0, 300))
			Contains(t, loader.finish().ok().stderr, "trying again")
			w.Has(`select count(*), count(distinct id) from t`, "300|300")
		}
	}
}

func TestAStatementOnALostConnectionNeverLandsOnNewerRows(t *testing.T) {
	w := newWarehouse(t)
	proxy, loader := w.proxy(), w.open()
	loader.send(schema("t", idAndText, "id"), state(0))
	loader.confirms(0)
	w.Exec(`create function stall() returns trigger language plpgsql as $$ begin
			if nextval('` + w.Schema + `.calls') = 1 then lock table ` + w.Schema + `.gate; end if; return null; end $$;
		create sequence calls; create table gate (); create trigger stall before insert on t execute function stall()`)
	holder, release := w.hold(`lock table gate`)
	loader.send(record("t", `{"id":1,"v":"old"}`))
	w.waitUntilBlocked(holder)
	proxy.Cut()
	loader.send(record("t", `{"id":1,"v":"new"}`))
	loader.finish().ok()
	release()
	w.Exec(`lock table t`)
	w.Has(`select v from t`, "new")
}

func TestALoadOutlastsACrashOfTheServer(t *testing.T) {
	t.Parallel()
	NeedsServers(t)
	server, err := testserver.StartPostgres()
	Check(t, err)
	defer server.Close()
	w := warehouseOn(t, server)
	loader := w.open()
	loader.send(schema("t", idAndText, "id"), schema("log", idAndText), records("t", 0, 6000), records("log", 0, 3000))
	server.Signal(syscall.SIGQUIT)
	Check(t, server.Start())
	loader.send(records("t", 6000, 100), records("log", 3000, 100))
	loader.finish().ok()
	w.Admin = w.Connect()
	w.Has(`select count(*) from t union all select count(*) from log`, "6100", "3100")
}

func TestSeveralLoadersFillOneTable(t *testing.T) {
	w := newWarehouse(t)
	const loaders, rows = 4, 3000
	var running []*process
	for n := range loaders {
		lines := []string{schema("t", fmt.Sprintf(`"id":{"type":"integer"},"n":{"type":"integer"},"pad":{"type":"string"},"own%d":{"type":"integer"}`, n), "id")}
		for i := range rows {
			// Each loader takes the same keys in another order, and one key of its own.
			id, value := i*[]int{1, rows - 1, 7, 11}[n]%rows, "5"
			if i == 500*(n+1) {
				lines = append(lines, record("t", fmt.Sprintf(`{"id":%d,"n":%d.5}`, -1-n, n)))
			}
			lines = append(lines, record("t", fmt.Sprintf(`{"id":%d,"n":%s,"pad":%q,"own%d":1}`, id, value, padding, n)))
		}
		cmd := w.command(ours(t))
		cmd.Stdin = strings.NewReader(strings.Join(lines, ""))
		running = append(running, start(t, cmd))
	}
	for _, loader := range running {
		loader.wait().ok()
	}
	w.Has(`select count(*) from t where n = 5 and own0 + own1 + own2 + own3 = 4`, fmt.Sprint(rows))
	w.Has(`select n from t where id < 0 order by n`, "0.5", "1.5", "2.5", "3.5")
}

func TestATableThatAnotherLoaderIsCreatingIsUsed(t *testing.T) {
	w := newWarehouse(t)
	w.Exec("")
	holder, release := w.hold(`create table t (id numeric primary key)`)
	loader := w.open()
	loader.send(schema("t", idAndText, "id"), record("t", `{"id":1,"v":"a"}`))
	w.waitUntilBlocked(holder)
	release()
	loader.finish().ok()
	w.Has(`select id, v from t`, "1|a")
}

// The binary form of the bigint 5 is also that of the numeric 0.00000.
func TestAColumnThatAnotherLoaderWidensIsNotMisread(t *testing.T) {
	w := newWarehouse(t)
	loader := w.open()
	loader.send(schema("t", idAndText+`,"n":{"type":"integer"},"m":{"type":"integer"}`, "id"), state(0))
	loader.confirms(0)
	w.Exec(`alter table t alter n type numeric`)
	loader.send(record("t", fmt.Sprintf(`{"id":1,"n":5,"v":%q}`, strings.Repeat(padding, 200))), state(1))
	loader.confirms(1)
	w.Exec(`alter table t alter m type text`)
	loader.send(record("t", `{"id":2,"m":1.5}`))
	loader.finish().ok()
	w.Has(`select n, m from t order by id`, "5|NULL", "NULL|1.5")
	w.HasTypes("t", "id bigint", "v text", "n numeric", "m text")
}

func TestALostDeadlockIsRetried(t *testing.T) {
	t.Parallel()
	for _, streams := range [][]string{{"t"}, {"other", "t"}} {
		w := warehouseOn(t, securePostgres(t).Postgres, Object{"max_parallelism": 1})
		loader := w.open()
		loader.send(schema("t", idAndText, "id"), schema("other", idAndText), state(0))
		loader.confirms(0)
		// The loader locks t, waits at the gate until its rival waits for t, and then closes the circle.
		w.Exec(`create table gate (); create table rivals (); create function stall() returns trigger language plpgsql as
			$$ begin lock table ` + w.Schema + `.gate, ` + w.Schema + `.rivals; return null; end $$;
			create trigger stall before insert on t execute function stall()`)
		gate, openGate := w.hold(`lock table gate`)
		rival, release := w.hold(`set deadlock_timeout = '1h'; lock table rivals`)
		var lines []string
		for _, stream := range streams {
			lines = append(lines, record(stream, `{"id":1}`))
		}
		loader.send(lines...)
		w.waitUntilBlocked(gate)
		waiting, locked := fmt.Sprintf(`select unnest(pg_blocking_pids(%d))`, rival.PgConn().PID()), make(chan error)
		go func() {
			_, err := rival.Exec(t.Context(), `lock table t`)
			locked <- err
		}()
		Eventually(t, "the rival waits", func() bool { return w.Rows(waiting) != nil })
		openGate()
		Check(t, <-locked)
		release()
		loader.finish().ok()
		w.Has(`select count(*) from (table t union all table other) as both_tables`, fmt.Sprint(len(streams)))
	}
}
