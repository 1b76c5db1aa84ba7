package incremental

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/plan/plantest"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
	. "tap-mongodb/tap/taptest"
)

var noon = time.Unix(1_700_000_000, 0)

// memory is a collection of ObjectIds, each given by its seconds before noon, and what has been read of it.
type memory struct {
	Reader
	ages     map[int]bool
	bookmark state.Bookmark
}

func idAged(seconds int) raw.Key { return raw.ObjectIDAt(noon.Unix() - int64(seconds)) }

func (m *memory) within(ids raw.Range) (ages []int, documents []bson.Raw) {
	for _, age := range slices.Backward(slices.Sorted(maps.Keys(m.ages))) {
		id := idAged(age).Value()
		if raw.Compare(id, ids.From.Value()) >= 0 && raw.Compare(id, ids.After.Value()) > 0 && raw.Compare(id, ids.Through.Value()) <= 0 {
			document, _ := bson.Marshal(bson.M{"_id": id})
			ages, documents = append(ages, age), append(documents, document)
		}
	}
	return ages, documents
}

func (m *memory) HighestIDs(context.Context) ([]raw.Key, error) {
	return []raw.Key{idAged(slices.Min(slices.Collect(maps.Keys(m.ages))))}, nil
}

func (m *memory) ScanIDs(_ context.Context, ids raw.Range, each source.BatchFunc) error {
	_, documents := m.within(ids)
	return each(documents, false)
}

func (m *memory) CountIDs(_ context.Context, ids raw.Range) (int64, error) {
	ages, _ := m.within(ids)
	return int64(len(ages)), nil
}

func (m *memory) Estimate(context.Context) (int64, bool, error) {
	return int64(len(m.ages)), false, nil
}
func (m *memory) CatchUp(context.Context) error { return nil }

// run inserts ids, plans an increment, and returns the ids that it reads, oldest first.
func (m *memory) run(t *testing.T, insert ...int) (read []int) {
	for _, age := range insert {
		m.ages[age] = true
	}
	stream := plantest.Stream(t, `{"late_insert_window_seconds": 100}`)
	p := planner{m, newKeys(stream, plantest.Collection), stream.Settings, slog.New(slog.DiscardHandler), noon, m.bookmark}
	increment, err := p.plan(t.Context())
	Check(t, err)
	sums := p.keys.newScanSummer(increment.Watermarks)
	for _, ids := range increment.Ranges {
		ages, documents := m.within(ids)
		read = append(read, ages...)
		for _, document := range documents {
			sums.Add(document)
		}
	}
	m.bookmark = state.Apply(m.bookmark, increment, sums.Take())
	return read
}

func TestAWatermarkReadsNoMoreThanItMust(t *testing.T) {
	m := &memory{ages: map[int]bool{}}
	Equal(t, []int{900, 550, 500}, m.run(t, 900, 550, 500))
	Equal(t, nil, m.run(t))
	Equal(t, []int{490}, m.run(t, 490))
	Equal(t, []int{520, 500, 490}, m.run(t, 520))                // late, within the window
	Equal(t, []int{900, 800, 550, 520, 500, 490}, m.run(t, 800)) // behind it
	Equal(t, nil, m.run(t))
}

func TestNoInsertIsMissedHoweverLate(t *testing.T) {
	random := NewRandom(1)
	for range 10 {
		m, read := &memory{ages: map[int]bool{}}, map[int]bool{}
		for now := 2000; now > 0; now -= 1 + random.IntN(150) {
			for _, age := range m.run(t, now+Pick(random, 0, 0, random.IntN(100), random.IntN(1000))) {
				read[age] = true
			}
			Equal(t, m.ages, read)
		}
	}
}
