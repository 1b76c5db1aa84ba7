package source

import (
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// cutter guesses where a slice of about sliceBytes ends. A cluster time is a
// second and a count of the writes within it, so it takes the count as a
// fraction of those in the last few seconds.
type cutter struct {
	sliceBytes int
	stride     float64 // in seconds
	latest     bson.Timestamp
	perSecond  float64
	earlier    float64 // perSecond, before the latest second
	eventBytes int     // the mean, of late
}

// observe notes the events' times, and returns their size.
func (c *cutter) observe(events []Event) (size int) {
	for i := range events {
		at := events[i].Position.Time
		if at.T != c.latest.T {
			c.perSecond = max(c.perSecond/2, float64(c.latest.I)+1)
			c.earlier = c.perSecond
		}
		c.perSecond, c.latest = max(c.perSecond, float64(at.I)+1), at
		size += len(events[i].Raw)
	}
	if len(events) > 0 {
		c.eventBytes = size / len(events)
	}
	return size
}

// ticks returns the writes that a second is taken to have. One that has passed
// those before it may not be over, and gets as much room again.
func (c *cutter) ticks() float64 { return max(1, 2*c.perSecond-c.earlier) }

func (c *cutter) seconds(at bson.Timestamp) float64 {
	return float64(at.T) + min(1, float64(at.I)/c.ticks())
}

// learn sets the stride from the size of a span that has been read.
func (c *cutter) learn(from, through bson.Timestamp, size int) {
	span := max(c.seconds(through)-c.seconds(from), 1/c.ticks())
	stride := span * min(float64(c.sliceBytes)/float64(size+1), 3)
	if size < c.sliceBytes/2 { // its span may have been mostly past the end of a second
		stride = max(stride, c.stride)
	}
	c.stride = stride
}

// learnFrom is learn for the latest events alone, whatever lull came before them.
func (c *cutter) learnFrom(events []Event) {
	events, c.stride = events[len(events)/2:], 0
	c.learn(events[0].Position.Time, events[len(events)-1].Position.Time, len(events)*c.eventBytes)
}

// next returns a time after from.
func (c *cutter) next(from bson.Timestamp) bson.Timestamp {
	whole, fraction := math.Modf(min(c.seconds(from)+c.stride, math.MaxUint32-1))
	end := bson.Timestamp{T: uint32(whole), I: uint32(fraction * c.ticks())}
	if !end.After(from) {
		return LogPosition{Time: from}.Start()
	}
	return end
}
