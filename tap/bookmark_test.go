package tap

import (
	"encoding/json"
	"os"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

// The file holds a bookmark of each kind that format 1 has. It never changes:
// every later release must open it whole.
func releasedBookmarks(t testing.TB) map[string]json.RawMessage {
	text, err := os.ReadFile("../testdata/state-format-1.json")
	Check(t, err)
	state, err := singer.ParseState(text)
	Check(t, err)
	return state.Incoming()
}

func TestReleasedStateOpensWhole(t *testing.T) {
	for _, text := range releasedBookmarks(t) {
		bookmark, err := parseBookmark(text)
		Check(t, err)
		again, err := json.Marshal(bookmark)
		Check(t, err)
		for key, value := range JSON(string(text)).(Object) {
			Equal(t, value, JSON(string(again)).(Object)[key])
		}
	}
}

func TestShapesKeepTheirDigests(t *testing.T) {
	s := &stream{settings: &Settings{JSONMode: "plain", HashKey: "key"}}
	Equal(t, "", s.digestShape(nil, nil, nil))
	s.settings.JSONMode, s.settings.Layout, s.keyPath = "relaxed", "flat", []string{"at"}
	Check(t, s.rule.parse([]byte(`{"filter": {"a": 1}, "hash_fields": ["h"]}`), true))
	Equal(t, "67cd8a6633081e87", s.digestShape([][]string{{"i"}}, [][]string{{"e", "f"}}, singer.Object{{Name: "x"}}))
}

func FuzzBookmark(f *testing.F) {
	for _, text := range releasedBookmarks(f) {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"replication_key_value": "2024-01-02T03:04:05+00:00|691e3efe0c5d2a7b4f1a9c33"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		bookmark, err := parseBookmark(text)
		if err != nil || bookmark == nil {
			return
		}
		bookmark.Format = stateFormat
		for _, ids := range bookmark.Ranges {
			ids.IDFilter()
		}
		written, err := json.Marshal(bookmark)
		Check(t, err)
		_, err = parseBookmark(written)
		Check(t, err)
	})
}
