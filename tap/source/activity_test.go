package source

import (
	"math/rand/v2"
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
)

func TestARequestIsKnownByWhenItBegan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	sent := time.Now()
	for range 1000 {
		listed := sent.Add(defaultPatience + upTo(10*time.Minute))
		began := func(offset time.Duration) activity {
			return activity{listed.Add(-upTo(time.Second)), listed.Add(upTo(time.Second)), []time.Duration{listed.Sub(sent) - offset}}
		}
		Equal(t, true, began(upTo(defaultPatience)).includes(sent, defaultPatience))
		Equal(t, false, began(-defaultPatience-upTo(time.Hour)).includes(sent, defaultPatience))
		Equal(t, false, began(2*defaultPatience+upTo(time.Minute)).includes(sent, defaultPatience))
	}
}
