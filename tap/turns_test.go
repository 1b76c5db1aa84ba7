package tap_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

func TestFollowEndsWhenAStreamFails(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "datetime_conversion": "datetime"}`)
	p.Fill("good", 0, 1, 0)
	p.Fill("bad", 0, 1, 0)
	p.run()
	p.Fill("good", 1, 1, 0)
	p.Insert("bad", bson.M{"far": bson.DateTime(1 << 60)})
	p.set(`{"follow": true, "max_run_seconds": 40}`)
	out := p.fails("stream bad")
	Lacks(t, out.Log, "max_run_seconds")
	Contains(t, out.Log, "ending the run")
	Equal(t, "STATE", out.Messages[len(out.Messages)-1].Type)
	p.target.Mirrors(t, p.Database, "good")
}

// outlastTheLimit has the target stall at each run's first record, until max_run_seconds has passed.
func (p *pipeline) outlastTheLimit() {
	p.set(`{"max_run_seconds": 1}`)
	stalled := false
	p.onWrite = func(lines []byte) {
		if !stalled && bytes.Contains(lines, []byte(`"RECORD"`)) {
			stalled = true
			time.Sleep(1100 * time.Millisecond)
		}
	}
}

func TestEveryStreamGetsItsTurnUnderATimeLimit(t *testing.T) {
	p := setup(t, `{"replication_method": "FULL_TABLE", "max_parallelism": 1}`)
	p.Fill("a", 0, 2, 0)
	p.Fill("b", 0, 2, 0)
	p.Command(`{"create": "c", "viewOn": "a", "pipeline": []}`)
	for range 3 {
		p.outlastTheLimit()
		p.run()
	}
	p.target.Mirrors(t, p.Database, "a", "b", "c")
}

func TestAQuietDatabasesBookmarkMovesThoughTheLimitIsShorterThanTheOplog(t *testing.T) {
	t.Parallel()
	NeedsServers(t)
	cluster, err := testserver.ReplicaSet(1)
	Check(t, err)
	t.Cleanup(cluster.Close)
	p := newPipeline(t, cluster, logBased)
	p.Fill("c", 0, 1, 0)
	p.run()
	before := p.bookmark("c", "cluster_time").Str
	NewDatabase(t, cluster).Fill("noise", 0, 10, 0)
	p.Fill("c", 1, 1, 0)
	// The server is as slow to answer as if it had to pass a long oplog.
	p.Admin(`{"configureFailPoint": "failCommand", "mode": "alwaysOn",
		"data": {"failCommands": ["aggregate"], "appName": "tap-mongodb", "blockConnection": true, "blockTimeMS": 2500}}`)
	p.set(`{"max_run_seconds": 1}`)
	p.mirrors("c")
	Equal(t, true, p.bookmark("c", "cluster_time").Str != before)
}

func TestALongScanDoesNotHoldUpAChangeStream(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "max_parallelism": 1}`)
	p.Fill("mirror", 0, 1, 0)
	p.Fill("source", 0, 3000, 0)
	p.Command(`{"create": "long", "viewOn": "source", "pipeline": []}`)
	p.pace = tap.Pace{ChunkBytes: 1, KeepAlive: 50 * time.Millisecond}
	var began, arrived atomic.Bool
	var rowsAfter int
	p.onWrite = func(lines []byte) {
		switch text := string(lines); {
		case strings.Contains(text, `"operation_type":"insert"`):
			arrived.Store(true)
		case !strings.Contains(text, `"RECORD","stream":"long"`):
		case !began.Swap(true):
			p.Fill("mirror", 1, 1, 0)
		case arrived.Load():
			rowsAfter++
		default:
			time.Sleep(10 * time.Millisecond)
		}
	}
	p.mirrors("mirror", "long")
	Equal(t, true, rowsAfter > 0)
}

func TestCheckSaysHowOldItsStateIs(t *testing.T) {
	p := setup(t, `{}`)
	p.Fill("c", 0, 1, 0)
	p.run()
	report, err := p.check()
	Contains(t, fmt.Sprint(report, err), "the state is from a run of "+time.Now().UTC().Format("2006-"), " ago", "meltano state get")
}
