package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"tap-mongodb/tap/testserver"
)

// changes times a backlog of mixed changes.
func (b *bench) changes() {
	t := b.table("A backlog of 150,000 mixed events", "Link", "This tap", "Python tap", "Drain", "Python ÷ this")
	if !t.wants("") {
		return
	}
	data := dataset{"backlog", 1, 1, oldObjectID, order}
	backlog := b.load(data)
	token, state := b.tokenState(data.database)
	backlog.method, backlog.state, backlog.lines = "LOG_BASED", state, b.scaled(150_000)
	overwritten := b.writeChanges(data, nil, backlog.lines)
	for _, link := range []testserver.Link{near, distant} {
		j, closeLink := b.over(link, backlog)
		ours, theirs := b.time(b.oursOnBacklog(j, overwritten)), b.time(b.python(j))
		t.row(describe(link), ours, theirs, b.time(b.drain(j, token, fmt.Sprint(j.lines))), ratio(theirs, ours))
		closeLink()
	}
}

// oursOnBacklog allows for the edits that a mirror may leave out, since a later event overwrites them.
func (b *bench) oursOnBacklog(j job, overwritten int) contender {
	j.lines -= overwritten
	return b.ours(j)
}

// writeChanges makes 60% inserts, 25% updates, 5% replaces and 10% deletes. The
// last three fall on the given ids and on the inserted ones. It counts the edits that another write follows.
func (b *bench) writeChanges(data dataset, live []any, count int) (overwritten int) {
	r, edited := rand.New(rand.NewPCG(3, 4)), map[any]bool{}
	var writes []mongo.WriteModel
	for n := 1; n <= count; n++ {
		kind, at := r.IntN(100), r.IntN(len(live)+1)-1
		if kind >= 60 && at >= 0 {
			if edited[live[at]] {
				overwritten++
			}
			edited[live[at]] = true
		}
		switch {
		case kind < 60 || at < 0:
			document := data.document(r, data.documents+n)
			live, writes = append(live, document[0].Value), append(writes, mongo.NewInsertOneModel().SetDocument(document))
		case kind < 85:
			writes = append(writes, mongo.NewUpdateOneModel().SetFilter(doc("_id", live[at])).SetUpdate(doc("$set", doc("status", fmt.Sprint(n), "updated_at", date(r)))))
		case kind < 90:
			writes = append(writes, mongo.NewReplaceOneModel().SetFilter(doc("_id", live[at])).SetReplacement(order(r)))
		default:
			writes = append(writes, mongo.NewDeleteOneModel().SetFilter(doc("_id", live[at])))
			live[at], live = live[len(live)-1], live[:len(live)-1]
		}
		if len(writes) == 1000 || n == count {
			must(b.client.Database(data.database).Collection("c0").BulkWrite(ctx, writes))
			writes = nil
		}
	}
	b.settle()
	return overwritten
}

// follow times from just before each write is sent until its record is read from
// the pipe, so the commit itself is included.
func (b *bench) follow() {
	t := b.table("Follow, at 1,000 changes a second", "Changes", "Median", "99th percentile")
	if !t.wants("") {
		return
	}
	j := b.load(dataset{"follow", 1, 1, integerID, order})
	j.method, j.settings = "LOG_BASED", object{"follow": true, "initial_snapshot": false}
	command := b.ours(j).command
	cmd := exec.Command(command[0], command[1:]...)
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	for lines.Scan() && gjson.GetBytes(lines.Bytes(), "type").Str != "STATE" {
		continue
	}

	count := b.scaled(20_000)
	b.writeSteadily(j.database, count, func(int, time.Time) {})
	var delays []time.Duration
	for len(delays) < count && lines.Scan() {
		if sent := gjson.GetBytes(lines.Bytes(), "record.document.sent"); sent.Exists() {
			delays = append(delays, time.Since(time.Unix(0, sent.Int())).Round(100*time.Microsecond))
		}
	}
	check(cmd.Process.Signal(syscall.SIGTERM))
	check(cmd.Wait())
	slices.Sort(delays)
	t.row(count, delays[count/2], delays[count*99/100])
}

// writeSteadily starts 1,000 inserts and updates a second, which set the field
// "sent" to the time, and tells of each just before. The writes wait for a
// majority, as they do by default: a change stream shows nothing sooner.
func (b *bench) writeSteadily(database string, count int, sending func(id int, sent time.Time)) {
	const writers = 20
	collection, start := b.client.Database(database).Collection("c0", options.Collection().SetWriteConcern(writeconcern.Majority())), time.Now()
	for writer := range writers {
		go func() {
			r := rand.New(rand.NewPCG(5, uint64(writer)))
			for n := writer; n < count; n += writers {
				time.Sleep(time.Until(start.Add(time.Duration(n) * time.Millisecond)))
				if now := time.Now(); n/writers%2 == 0 {
					sending(1+n, now)
					must(collection.InsertOne(ctx, slices.Concat(doc("_id", 1+n), order(r), doc("sent", now.UnixNano()))))
				} else {
					sending(1+n-writers, now)
					must(collection.UpdateByID(ctx, 1+n-writers, bson.M{"$set": doc("sent", now.UnixNano())}))
				}
			}
		}()
	}
}
