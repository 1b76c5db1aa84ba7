package singer_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

func TestAStateThatCannotBeUnderstoodIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                              "must be a JSON object",
		`{"bookmarks": []}`:               "bookmarks: it must be a JSON object",
		`{"bookmark": {}}`:                `no "bookmarks"`,
		`{"type": "RECORD", "record": 1}`: `no "bookmarks"`,
		`{"type": "STATE"}`:               "it is empty",
		"{}\n{\"bookmarks\": {\"c\": {":   "line 2",
	} {
		_, err := singer.ParseState([]byte(text))
		Contains(t, fmt.Sprint(err), want)
	}
}

func FuzzState(f *testing.F) {
	f.Add([]byte(`{"type": "STATE", "value": {"bookmarks": {"c": {"a": 1}}}}` + "\n" + `{"singer_state": {"currently_syncing": null}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		state, err := singer.ParseState(text)
		if err != nil {
			return
		}
		written, err := json.Marshal(state)
		Check(t, err)
		again, err := singer.ParseState(written)
		Check(t, err)
		Equal(t, len(state.Incoming()), len(again.Incoming()))
	})
}
