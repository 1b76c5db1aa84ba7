package singer_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
	. "tap-mongodb/tap/taptest"
)

func TestEveryStateCoversExactlyWhatCameBefore(t *testing.T) {
	state, err := singer.ParseState([]byte(`{"bookmarks": {"other": {"x": 1}}, "extra": true}`))
	Check(t, err)
	var out bytes.Buffer
	var count int
	state.Track("c", &count)
	writer := singer.NewWriter(&out, state, 0)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			for range 50 {
				_ = writer.Write(t.Context(), []byte("{\"type\":\"RECORD\"}\n"), func() { count++ })
			}
		})
	}
	senders.Wait()
	Check(t, writer.Close())

	parsed, records := ParseOutput(t, out.Bytes(), ""), int64(0)
	for _, message := range parsed.Messages {
		if message.Type == "RECORD" {
			records++
		} else {
			Equal(t, records, gjson.GetBytes(message.Value, "bookmarks.c").Int())
		}
	}
	Equal(t, JSON(`{"bookmarks": {"other": {"x": 1}, "c": 400}, "extra": true}`), JSON(string(parsed.State())))
}

func TestProgressIsNotRecordedAfterAFailedWrite(t *testing.T) {
	reader, closed := io.Pipe()
	Check(t, reader.Close())
	writer := singer.NewWriter(closed, singer.NewState(), 0)
	err := writer.Write(t.Context(), []byte("{}\n"), func() { t.Error("it was committed") })
	Equal(t, []bool{true, true}, []bool{errors.Is(err, singer.ErrOutput), errors.Is(writer.Close(), singer.ErrOutput)})
}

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
