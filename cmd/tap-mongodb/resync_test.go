package main

import (
	"strings"
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
)

func TestResyncSendsItsDocumentsOnceAndSweepsNothing(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"LOG_BASED", "INCREMENTAL"} {
		t.Run(method, func(t *testing.T) {
			l := newLoad(t, fast, `{"replication_method": "`+method+`", "emit_activate_version_messages": true}`)
			l.fill(0, 4000, `"at": {"$date": "2020-01-01T00:00:00Z"}, "pad": "`+strings.Repeat("x", 500)+`"`)
			l.run()
			l.table.Exec(`delete from c where object_id::int >= 1000`)

			l.set(`{"resync": {"cc": {}}}`)
			l.tap().fails(2, "resync", `the nearest is "c"`)
			l.set(`{"resync": {"c": {"at": {"$gt": "2019-01-01"}}}}`)
			l.tap().fails(2, "$date")
			l.set(`{"resync": {"c": {"$nonsense": 1}}}`)
			l.state = l.deliver(l.tap().stdout)

			l.set(`{"resync": {"c": {"_id": {"$gte": 1000}}}}`)
			whole := l.tap().output()
			Lacks(t, whole.Stdout, "$gte")
			Equal(t, []int{3000, 0}, []int{len(whole.Records()), len(whole.Of("ACTIVATE_VERSION"))})
			l.set(`{"max_run_seconds": 2}`)
			l.state = l.deliver(l.stalled(`"type":"RECORD"`, 3*time.Second))
			delete(l.config, "max_run_seconds")
			if left := len(l.run().Records()); left == 0 || left == 3000 {
				t.Fatalf("the interrupted resync left %d records", left)
			}
			l.table.Mirrors(l.source, "c")
			Equal(t, 0, len(l.run().Records()))

			l.set(`{"resync": {"c": {}}}`)
			Equal(t, 4000, len(l.run().Records()))
		})
	}
}
