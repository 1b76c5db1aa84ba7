package singer_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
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

func TestALargeStateIsASmallShareOfTheOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state, count := singer.NewState(), 0
		state.Track("c", &count)
		state.Track("others", strings.Repeat("x", 2_000_000))
		var out bytes.Buffer
		writer := singer.NewWriter(&out, state, time.Second)
		Check(t, writer.Checkpoint(t.Context()))
		for range 2 * 600 {
			Check(t, writer.Write(t.Context(), []byte("{\"type\":\"RECORD\"}\n"), func() { count++ }))
			time.Sleep(time.Second / 2)
		}
		Check(t, writer.Close())
		Equal(t, 4, bytes.Count(out.Bytes(), []byte(`"STATE"`))) // at the start, every 200 seconds, and at the end
	})
}
