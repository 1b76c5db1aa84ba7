package parts

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/plan/plantest"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/state"
	"tap-mongodb/tap/table"
)

// Whatever one part's file holds, the merge is refused or gives a state that opens.
func FuzzMerge(f *testing.F) {
	stream, folder := plantest.Stream(f, `{}`), f.TempDir()
	bookmark, _, err := state.Resume(nil, stream, time.Now())
	Check(f, err)
	watermark := state.Watermark{Class: raw.Number, From: raw.KeyFor(0), Last: raw.KeyFor(9), Checksum: state.Checksum{Count: 300, Buckets: state.Buckets{1}}}
	bookmark = state.Apply(bookmark, state.SnapshotBegun{Collection: plantest.Collection}, state.IncrementPlanned{Watermarks: []state.Watermark{watermark}},
		state.Overflowed{Sightings: []table.Sighting{{Path: []string{"a"}, Fits: table.String}}}, state.RescanDue{})
	halves := raw.Range{}.Split([]raw.Key{raw.KeyFor(5)})
	Check(f, Write(folder, 2, singer.NewState(), []Scan{{"c", bookmark, []state.Share{{Part: 1, Ranges: halves[:1]}, {Part: 2, Ranges: halves[1:]}}}}))
	var files [2][]byte
	for i, name := range []string{"part-1.json", "part-2.json"} {
		files[i], err = os.ReadFile(filepath.Join(folder, name))
		Check(f, err)
	}
	f.Add(files[0], true)
	f.Add(files[0], false)
	f.Fuzz(func(t *testing.T, text []byte, isAlone bool) {
		folder := t.TempDir()
		if Check(t, os.WriteFile(filepath.Join(folder, "part-1.json"), text, 0o600)); !isAlone {
			Check(t, os.WriteFile(filepath.Join(folder, "part-2.json"), files[1], 0o600))
		}
		merged, err := Merge(folder, slog.New(slog.DiscardHandler))
		if err != nil {
			Equal(t, false, string(text) == string(files[0]))
			return
		}
		written, err := json.Marshal(merged)
		Check(t, err)
		reread, err := singer.ParseState(written)
		Check(t, err)
		_, _, err = state.Resume(reread.Incoming()["c"], stream, time.Now())
		Equal(t, false, err != nil && string(text) == string(files[0]))
		Equal(t, false, state.IsOfPart(reread.Incoming()["c"]))
	})
}
