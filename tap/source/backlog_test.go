package source

import (
	"context"
	"sync"
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestMain(m *testing.M) { Main(m) }

// readBacklog checks that the ids count up from 0. It returns how many events there were,
// how many of them were read in slices, and the most that one slice had.
func readBacklog(t *testing.T, write func(db *Database)) (read, inSlices, longest int) {
	ctx := t.Context()
	client, db := connect(t)
	before, err := client.Now(ctx)
	Check(t, err)
	write(db)
	after, err := client.Now(ctx)
	Check(t, err)

	var mutex sync.Mutex
	bySlice := map[context.Context]int{}
	watch := &Watch{Database: db.Name(), LookAhead: func(slice context.Context, events []Event) {
		mutex.Lock()
		defer mutex.Unlock()
		inSlices += len(events)
		bySlice[slice] += len(events)
		longest = max(longest, bySlice[slice])
	}}
	Check(t, client.Changes(ctx, watch, client.Present(before), after.Cluster, func(changes Changes) error {
		for _, event := range changes.Events {
			Equal(t, int64(read), event.ID.AsInt64())
			read++
		}
		return nil
	}))
	return read, inSlices, longest
}

func TestALongBacklogIsReadInSlices(t *testing.T) {
	const inserted = 12_000
	read, inSlices, _ := readBacklog(t, func(db *Database) { db.Fill("c", 0, inserted, 1000) })
	Equal(t, inserted, read)
	Equal(t, true, inSlices > inserted/4)
}

func TestABurstAfterATrickleIsNotLeftToOneCursor(t *testing.T) {
	const trickle, burst = 3000, 60_000
	read, _, longest := readBacklog(t, func(db *Database) {
		for first := 0; first < trickle; first += 100 {
			db.Fill("c", first, 100, 1000)
			time.Sleep(100 * time.Millisecond)
		}
		db.Fill("c", trickle, burst, 1000)
	})
	Equal(t, trickle+burst, read)
	if longest > burst/2 {
		t.Errorf("one slice had %d of the burst's %d events", longest, burst)
	}
}
