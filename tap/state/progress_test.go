package state

import (
	"encoding/json"
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan/plantest"
	"tap-mongodb/tap/raw"
	. "tap-mongodb/tap/taptest"
)

var (
	noon  = time.UnixMilli(1_700_000_000_000)
	begin = SnapshotBegun{Collection: plantest.Collection, At: noon}
)

func TestPhasesFollowEachOther(t *testing.T) {
	b := blank(config.LogBased)
	for _, step := range []struct {
		progress Progress
		want     Phase
	}{
		{begin, FirstRunning},
		{SnapshotDue{}, Due},
		{begin, Running},
		{SnapshotCompleted{}, Complete},
		{SnapshotDue{Dropped: true}, DueAfterDrop},
		{SnapshotDue{}, DueAfterDrop}, // the drop has yet to be swept
		{SnapshotBegun{}, Running},    // of a missing collection
		{SnapshotDue{}, DueAfterDrop},
	} {
		b = Apply(b, step.progress)
		Equal(t, step.want, b.Snapshot)
	}
}

func TestAMirrorTakesItsVersionWhenTheSnapshotIsDueEvenIfTheClockWentBack(t *testing.T) {
	due := Apply(blank(config.LogBased), SnapshotDue{At: noon})
	Equal(t, noon.UnixMilli(), due.Version)
	Equal(t, due.Version, Apply(due, begin).Version)
	Equal(t, due.Version+1, Apply(due, SnapshotDue{At: noon.Add(-time.Hour)}).Version)
}

func TestRangesCoverJustWhatIsUnreadAndApplyChangesNoOldBookmark(t *testing.T) {
	const count = 40
	random := NewRandom(1)
	for range 100 {
		b, read := Apply(blank(config.FullTable), begin, RangeSplit{Parts: []raw.Range{{After: raw.KeyFor(0), Through: raw.KeyFor(count)}}}), map[int]bool{}
		for len(b.Ranges) > 0 {
			ids := Pick(random, b.Ranges...)
			after, through := int(ids.After.Value().AsInt64()), int(ids.Through.Value().AsInt64())
			at := after + 1 + random.IntN(through-after)
			var progress Progress = RangeAdvanced{IDOf(ids), raw.KeyFor(at)}
			if at == through {
				progress = RangeDone{IDOf(ids)}
			} else if random.IntN(2) == 0 {
				progress, at = RangeSplit{IDOf(ids), ids.Split([]raw.Key{raw.KeyFor(at)})}, after
			}
			for id := after + 1; id <= at; id++ {
				Equal(t, false, read[id])
				read[id] = true
			}
			old, before := b, marshal(t, b)
			b = Apply(b, progress)
			Equal(t, before, marshal(t, old))
		}
		Equal(t, count, len(read))
	}
}

func marshal(t *testing.T, b Bookmark) string {
	text, err := json.Marshal(b)
	Check(t, err)
	return string(text)
}
