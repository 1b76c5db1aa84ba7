package tap_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

// These tests roll the oplog of one server, and so take turns.
func TestOnASmallOplog(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T, *pipeline){
		"an idle bookmark never expires":             idleBookmarkNeverExpires,
		"a slow snapshot outlasts the oplog":         slowSnapshotOutlastsTheOplog,
		"an expired bookmark is dealt with alone":    expiredBookmarkIsDealtWithAlone,
		"a bookmark close to expiry is warned of":    nearExpiryIsWarnedOf,
		"DocumentDB's 136 can mean an expired token": documentDBTokenExpires,
	} {
		t.Run(name, func(t *testing.T) { test(t, newPipeline(t, SmallOplog(t), logBased)) })
	}
}

// churn writes a twentieth of the oplog's size.
func (p *pipeline) churn(collection string) {
	p.Replace(collection, `{}`, bson.M{"pad": strings.Repeat("x", 50_000), "at": time.Now()})
}

func idleBookmarkNeverExpires(t *testing.T, p *pipeline) {
	p.Fill("a", 0, 1, 0)
	p.Fill("b", 0, 1, 0)
	p.set(`{"filter_collections": "a"}`)
	p.run()
	start := uint32(time.Now().Unix())
	Eventually(t, "the oplog has rolled", func() bool {
		before := p.bookmark("a", "replication_key_value").Str
		p.churn("b")
		p.churn("b") // a fresh token already has the time of the next write
		p.emits()
		if p.bookmark("a", "replication_key_value").Str <= before {
			t.Fatal("the bookmark did not move")
		}
		return p.OplogEnd(1).T > start
	})
	p.emits()
}

func slowSnapshotOutlastsTheOplog(t *testing.T, p *pipeline) {
	p.Fill("c", 0, 900, 0)
	p.Fill("busy", 0, 1, 0)
	p.pace = everyStep
	p.set(`{"max_parallelism": 1}`)
	start, rolled, rows := uint32(time.Now().Unix()), false, 0
	p.onWrite = func(lines []byte) {
		if rolled = rolled || p.OplogEnd(1).T > start+1; rolled || !bytes.Contains(lines, []byte(`"operation_type":null`)) {
			return
		}
		if rows++; rows%4 == 0 {
			p.churn("busy")
		}
		time.Sleep(30 * time.Millisecond)
	}
	p.mirrors("c", "busy")
	if !rolled {
		t.Fatal("the oplog did not roll during the snapshot")
	}
}

func expiredBookmarkIsDealtWithAlone(t *testing.T, p *pipeline) {
	p.Fill("old", 0, 3, 0)
	p.Fill("new", 5, 1, 0)
	p.run()
	p.Command(`{"drop": "new"}`) // its bookmark is left behind, and must not count when it is back
	p.run()
	p.Delete("old", `{"_id": 1}`)
	p.RollOplog()
	p.Fill("new", 0, 1, 0)
	expired := p.bookmark("old", "replication_key_value").Str

	report, err := p.check()
	Contains(t, fmt.Sprint(report, err), "FAIL  old", "expired", "--full-refresh", "found 1 to mend")
	p.fails("stream old", "expired", "--full-refresh", "on_history_lost")
	p.Insert("new", `{"_id": 1}`)
	p.fails("stream old")
	p.target.Mirrors(t, p.Database, "new")
	Equal(t, expired, p.bookmark("old", "replication_key_value").Str)

	p.set(`{"on_history_lost": "resnapshot"}`)
	p.mirrors("old", "new")
	report, err = p.check()
	Check(t, err)
	Contains(t, report, "its bookmark can resume", "from the oldest end of the oplog")
}

func nearExpiryIsWarnedOf(t *testing.T, p *pipeline) {
	p.Fill("c", 0, 1, 0)
	p.RollOplog()
	// The cut that is due must be over before the oplog's start is relied on.
	var start uint32
	Eventually(t, "the oplog's start is steady", func() bool {
		start = p.OplogEnd(1).T
		time.Sleep(2500 * time.Millisecond)
		return start == p.OplogEnd(1).T && time.Now().Unix() > int64(start)+6
	})
	p.Insert("c", `{"_id": 1}`)
	p.config["start_at"] = time.Unix(int64(start+1), 0).UTC().Format(time.RFC3339)
	Contains(t, p.run().Log, "close to expiring")
	Lacks(t, p.run().Log, "close to expiring")
}

func documentDBTokenExpires(_ *testing.T, p *pipeline) {
	p.behindDocumentDB("5.0.0", false)
	p.set(`{"allow_modify_change_streams": true}`)
	// Its snapshots start a second before the last write, which the oplog must hold.
	writeLater := func(id int) {
		time.Sleep(3 * time.Second)
		p.Fill("c", id, 1, 0)
	}
	writeLater(1)
	p.run()
	p.Delete("c", `{"_id": 1}`)
	p.RollOplog()
	writeLater(2)
	p.fails("expired")
	p.set(`{"on_history_lost": "resnapshot"}`)
	p.mirrors("c")
}
