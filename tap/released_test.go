package tap_test

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/raw"
	. "tap-mongodb/tap/taptest"
)

// The files hold what the release with format 1 wrote for these collections and
// settings, at the end of a run and when it was interrupted. They never change.
func TestStatesOfFormat1Resume(t *testing.T) {
	t.Parallel()
	methods := map[string]string{"audit-log": "INCREMENTAL", "by_key": "INCREMENTAL", "whole": "FULL_TABLE", "mirror": "LOG_BASED"}
	for _, kind := range []string{"finished", "part-way"} {
		t.Run(kind, func(t *testing.T) {
			p := newPipeline(t, OneNode(t), `{"collections": {"by_key": {"replication_key": "at"}, "mirror": {"exclude_fields": ["secret"]}},
				"stream_maps": {"by_key": {"n": "1"}}, "operation_types": ["update", "delete"]}`)
			text, err := os.ReadFile("../testdata/state-format-1-" + kind + ".json")
			Check(t, err)
			p.state = []byte(strings.ReplaceAll(string(text), `"released"`, `"`+p.Name()+`"`))
			want := map[string]int{}
			for name := range methods {
				p.recreate(name)
				want[name] = p.unread(name)
			}
			Equal(t, kind == "part-way", want["mirror"] > 0 && want["mirror"] < 2000)
			if kind == "finished" {
				want["whole"] = 2000
			}
			for name, method := range methods {
				p.entry(name).ReplicationMethod = method
			}

			got := map[string]int{"audit-log": 0, "by_key": 0, "whole": 0, "mirror": 0}
			for _, message := range p.run().Of("RECORD") {
				got[message.Stream]++
			}
			Equal(t, want, got)
			p.Update("mirror", `{"_id": 1}`, `{"$set": {"a": 1}}`)
			p.Fill("audit-log", 2000, 1, 0)
			Equal(t, 2000+2, len(p.run().Records()))
			Equal(t, int64(2), p.bookmark("mirror", "format").Int())
		})
	}
}

// recreate makes a collection as the state's run found it, with the same UUID.
func (p *pipeline) recreate(name string) {
	uuid, err := hex.DecodeString(p.bookmark(name, "uuid").Str)
	Check(p.t, err)
	// No two collections of a server may share one, so each database's differ in a byte.
	own := append([]byte(nil), uuid...)
	own[0] ^= p.t.Name()[len(p.t.Name())-1]
	p.state = []byte(strings.ReplaceAll(string(p.state), hex.EncodeToString(uuid), hex.EncodeToString(own)))
	Check(p.t, p.Cluster.Admin(bson.M{"applyOps": bson.A{bson.M{
		"op": "c", "ns": p.Name() + ".$cmd", "ui": bson.Binary{Subtype: 4, Data: own}, "o": bson.M{"create": name},
	}}}))
	documents := make([]any, 2000)
	for i := range documents {
		documents[i] = bson.D{{Key: "_id", Value: i}, {Key: "at", Value: time.Date(2024, 1, 1, i, 0, 0, 0, time.UTC)},
			{Key: "secret", Value: 1}, {Key: "pad", Value: strings.Repeat("x", 200)}}
	}
	p.Insert(name, documents...)
}

// unread counts the documents after a bookmark's one range.
func (p *pipeline) unread(name string) int {
	after := p.bookmark(name, "ranges.0.after")
	if !after.Exists() {
		return 0
	}
	var key raw.Key
	Check(p.t, key.UnmarshalText([]byte(after.Str)))
	return 1999 - int(key.Value().AsInt64())
}
