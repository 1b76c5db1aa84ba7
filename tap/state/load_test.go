package state

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
	"time"

	"tap-mongodb/tap/plan/plantest"
	"tap-mongodb/tap/table"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

// The file holds a bookmark of each kind that format 1 has. It never changes:
// every later release must open it whole.
func releasedBookmarks(t testing.TB) map[string]json.RawMessage {
	text, err := os.ReadFile("../../testdata/state-format-1.json")
	Check(t, err)
	state, err := singer.ParseState(text)
	Check(t, err)
	return state.Incoming()
}

func TestReleasedStateOpensWhole(t *testing.T) {
	stream := plantest.Stream(t, `{"log_based_key": "object_id"}`)
	for _, text := range releasedBookmarks(t) {
		bookmark, err := load(text, stream)
		Check(t, err)
		again, err := json.Marshal(bookmark)
		Check(t, err)
		// The migration changes the format, and spells out a count of -1.
		text = bytes.ReplaceAll(text, []byte(`"count": -1`), []byte(`"count": 0, "assumed": true`))
		want := JSON(string(text)).(Object)
		want["format"] = JSON("2")
		for key, value := range want {
			Equal(t, value, JSON(string(again)).(Object)[key])
		}
	}
}

func FuzzBookmark(f *testing.F) {
	stream := plantest.Stream(f, `{"log_based_key": "object_id"}`)
	for _, text := range releasedBookmarks(f) {
		f.Add([]byte(text))
	}
	present, _, err := Resume(nil, stream, time.Now())
	Check(f, err)
	present.Table.Inferred = table.Columns{{Name: "a__b", Path: []string{"a", "b"}, Kind: table.Number}}
	text, err := json.Marshal(Apply(present, SnapshotCompleted{}, RescanDue{Filter: Filter{{Key: "a", Value: 1}}}, RescanBegun{},
		Overflowed{Sightings: []table.Sighting{{Path: []string{"c"}, Fits: table.String}}}))
	Check(f, err)
	f.Add(text)
	f.Add([]byte(`{"replication_key_value": "2024-01-02T03:04:05+00:00|691e3efe0c5d2a7b4f1a9c33"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		bookmark, _, err := Resume(text, stream, time.Now())
		if err != nil {
			return
		}
		for _, ids := range bookmark.Ranges {
			ids.IDFilter()
		}
		written, err := json.Marshal(bookmark)
		Check(t, err)
		_, err = load(written, stream)
		Check(t, err)
	})
}

func TestABookmarkThatHasLostItsFormatIsNotTakenForThePythonTaps(t *testing.T) {
	stream := plantest.Stream(t, `{"log_based_key": "object_id"}`)
	for _, text := range releasedBookmarks(t) {
		if _, err := load(singer.Members(text).Without("format").JSON(), stream); err == nil {
			t.Errorf("this was taken with no format: %s", text)
		}
	}
}
