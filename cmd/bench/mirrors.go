package main

import (
	"io"
	"log"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// backlogToPostgres times `meltano run` on a backlog, into a table that holds the
// collection. This tap updates its rows. The Python tap can only add a row for each event.
func (b *bench) backlogToPostgres() {
	t := b.table("Into Postgres: a backlog of 150,000 changes, by Meltano", "This tap, target-postgres-fast", "Python tap, target-postgres", "Ratio")
	if !t.wants("") {
		return
	}
	data, changes, w := dataset{"mirror", 1, b.scaled(100_000), oldObjectID, order}, b.scaled(150_000), startWarehouse()
	defer w.Close()
	mirror, collection := b.afresh(data)
	events := mirror
	w.keep(b.piped(w, events, fast, w.Address), "events")
	w.exec("alter table events drop constraint events_pkey, alter object_id drop not null, add primary key (replication_key)")
	mirror.method, events.method = "LOG_BASED", "LOG_BASED"
	mirror.state = w.keep(b.piped(w, mirror, fast, w.Address), "mirror")
	_, events.state = b.tokenState(data.database)

	var ids []any
	check(collection.Distinct(ctx, "_id", bson.M{}).Decode(&ids))
	b.writeChanges(data, ids, changes)
	mirror.lines = int(must(collection.CountDocuments(ctx, bson.M{})))

	filledFrom := func(table string, c contender) contender {
		prepare := c.prepare
		c.prepare = func() *exec.Cmd {
			w.exec("create table run.c0 (like " + table + " including all); insert into run.c0 table " + table)
			w.exec("vacuum analyze run.c0")
			w.exec("checkpoint")
			return prepare()
		}
		return c
	}
	ours := b.time(filledFrom("mirror", b.throughMeltano(w, mirror, "tap", fast)))
	baseline := filledFrom("events", b.throughMeltano(w, events, python, stock))
	// The Python pipeline ends a few in a hundred events short.
	baseline.verify = w.expectBetween(data.documents+changes*9/10, data.documents+changes, "true")
	theirs := b.time(baseline)
	t.row(ours, theirs, ratio(theirs, ours))
}

// followToPostgres times from just before each write is sent to MongoDB until a query sees it in PostgreSQL.
func (b *bench) followToPostgres() {
	t := b.table("Into Postgres: follow, at 1,000 changes a second", "Changes", "Median", "99th percentile")
	if !t.wants("") {
		return
	}
	w, count := startWarehouse(), b.scaled(20_000)
	defer w.Close()
	j, _ := b.afresh(dataset{"followed", 1, 1, integerID, order})
	j.method, j.settings = "LOG_BASED", object{"follow": true}
	pipeline := startPipeline(quietly(b.piped(w, j, fast, w.Address).command), io.Discard)
	for len(w.tables()) == 0 || len(w.sentTimes([]string{"0"})) == 0 {
		time.Sleep(10 * time.Millisecond)
	}

	type change struct {
		id   string
		sent time.Time
	}
	sending := make(chan change, count)
	b.writeSteadily(j.database, count, func(id int, sent time.Time) { sending <- change{strconv.Itoa(id), sent} })
	var unseen []change
	var delays []time.Duration
	for ; len(delays) < count; time.Sleep(5 * time.Millisecond) {
		for range len(sending) {
			unseen = append(unseen, <-sending)
		}
		var ids []string
		for _, c := range unseen {
			ids = append(ids, c.id)
		}
		visible := w.sentTimes(ids)
		unseen = slices.DeleteFunc(unseen, func(c change) bool {
			delay, seen := time.Since(c.sent), visible[c.id] >= c.sent.UnixNano()
			if seen {
				delays = append(delays, delay.Round(time.Millisecond))
			} else if delay > time.Minute {
				log.Panicf("the change of %s never arrived", c.id)
			}
			return seen
		})
	}
	check(pipeline[0].Process.Signal(syscall.SIGTERM))
	for _, cmd := range pipeline {
		check(cmd.Wait())
	}
	slices.Sort(delays)
	t.row(count, delays[count/2], delays[count*99/100])
}

// sentTimes returns the field "sent" of those rows that are there.
func (w *warehouse) sentTimes(ids []string) map[string]int64 {
	times := map[string]int64{}
	var id string
	var sent int64
	// The query is planned each time, since the table grows from nothing.
	rows := must(w.admin.Query(ctx, "select object_id, coalesce((document->>'sent')::bigint, 0) from run.c0 where object_id = any($1)", pgx.QueryExecModeExec, ids))
	must(pgx.ForEachRow(rows, []any{&id, &sent}, func() error { times[id] = sent; return nil }))
	return times
}
