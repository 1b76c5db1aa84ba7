package source

import (
	"math"
	"math/rand/v2"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestEverySliceMovesOnAndAsksForEvents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spread := func(most float64) int { return int(math.Pow(most, random.Float64())) }
	for range 200 {
		c, from := cutter{sliceBytes: backlogBytes / 2}, bson.Timestamp{T: uint32(spread(math.MaxUint32 - 2))}
		event := Event{Raw: make([]byte, spread(20<<20)), Position: LogPosition{Time: from}}
		for range 50 {
			event.Position.Time.I = uint32(spread(math.MaxUint32))
			c.observe([]Event{event})
			c.learn(from, event.Position.Time, spread(1<<30)-1)
			end := c.next(from)
			if !end.After(from) {
				t.Fatalf("the slice after %v ends at %v: %+v", from, end, c)
			}
			s := slice{reader: changeReader{client: &Client{}, at: event.Position, until: end}, start: from, cutter: c, replies: spread(1e4) - 1, events: spread(1e6) - 1}
			s.reader.client.near.Store(spread(4) < 2)
			if count := s.eventsLeft(); count < 1 || count > 1024+c.sliceBytes/c.eventBytes*21/10 {
				t.Fatalf("it asks for %d events: %+v", count, s)
			}
			from, event.Position.Time = end, end
		}
	}
}

func TestASliceThatWasCutForLargeEventsSoonAsksForManySmallOnes(t *testing.T) {
	s := slice{reader: changeReader{client: &Client{}}, cutter: cutter{sliceBytes: backlogBytes / 4, eventBytes: 4 << 20}}
	for ; s.events < 10_000; s.replies++ {
		s.events += s.eventsLeft()
	}
	if s.replies > 30 {
		t.Errorf("10,000 events took %d replies", s.replies)
	}
}
