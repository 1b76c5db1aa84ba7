package source

import (
	"context"
	"math"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// One cursor uses one of the server's cores, and that is what limits a backlog.
// So a long one is cut into slices of cluster time, which several cursors read
// ahead while the events are handed on in order. A bad cut costs only time.
const (
	sliceBytes      = 1536 << 10
	sliceBatchBytes = sliceBytes / 8 // a slice reads on past its end to the end of a batch
)

// sliceCursors is two, which keeps a run in 64 MB, unless the server is far
// enough that cursors mostly wait for the link.
func (c *Client) sliceCursors() int {
	if time.Duration(c.roundTrip.Load()) > 5*time.Millisecond {
		return 4
	}
	return 2
}

// readBacklog goes on from where a first reader has stopped.
func (c *Client) readBacklog(ctx context.Context, first *changeReader, cutter *cutter, cursors int, each func(Changes) error) error {
	var ahead []*changeReader
	var starts []bson.Timestamp // of each slice ahead
	defer func() {
		for _, slice := range ahead {
			slice.stop()
		}
	}()
	from, until, planned := first.at, first.until, false
	fill := func() {
		for len(ahead) < cursors && !planned {
			end, watch := cutter.next(from.Time), *first.watch
			if planned = !end.Before(until); planned {
				end = until
			}
			slice := &changeReader{Client: c, watch: &watch, at: from, until: end, moreFollows: !planned, gather: 2 * sliceBytes, firstBatch: cutter.mostOfASlice()}
			slice.start(ctx)
			ahead, starts, from = append(ahead, slice), append(starts, from.Time), LogPosition{Time: end}
		}
	}

	for fill(); len(ahead) > 0; {
		slice, size := ahead[0], 0
		for over := false; !over; {
			changes, open := <-slice.out
			if !open {
				return slice.err
			}
			if over = changes.last; over {
				ahead = ahead[1:]
				first.watch.oversize = slice.watch.oversize
			}
			if slice.moreFollows {
				// The slice has seen that nothing lies between its end and this time.
				if quiet := changes.trim(slice.until); from.Time.Before(quiet) {
					from = LogPosition{Time: quiet}
				}
			}
			if size += cutter.observe(changes.Events); over {
				cutter.learn(starts[0], slice.until, size)
				starts = starts[1:]
				fill()
			}
			if err := each(changes); err != nil {
				return err
			}
		}
	}
	return nil
}

// trim drops what lies after end, which the next slice reads. It returns a time
// through which nothing else has happened, or zero.
func (c *Changes) trim(end bson.Timestamp) (quiet bson.Timestamp) {
	if c.Idle = false; !c.Reached.Time.After(end) {
		return quiet
	}
	quiet = c.Reached.Time
	if i := slices.IndexFunc(c.Events, func(event Event) bool { return event.Position.Time.After(end) }); i >= 0 {
		quiet, c.Events = c.Events[i].Position.Time, c.Events[:i]
	}
	if c.Reached = (LogPosition{}); len(c.Events) > 0 {
		c.Reached = c.Events[len(c.Events)-1].Position
	}
	if quiet.I == 0 {
		return bson.Timestamp{T: quiet.T - 1, I: math.MaxUint32}
	}
	return bson.Timestamp{T: quiet.T, I: quiet.I - 1}
}

// cutter guesses where a slice of about sliceBytes ends. A cluster time is a
// second and a count of the writes within it, so it takes the count as a
// fraction of those in the last few seconds.
type cutter struct {
	stride     float64 // in seconds
	latest     bson.Timestamp
	perSecond  float64
	eventBytes int // the mean, of late
}

// observe notes the events' times, and returns their size.
func (c *cutter) observe(events []Event) (size int) {
	for i := range events {
		at := events[i].Position.Time
		if at.T != c.latest.T {
			c.perSecond = max(c.perSecond/2, float64(c.latest.I)+1)
		}
		c.perSecond, c.latest = max(c.perSecond, float64(at.I)+1), at
		size += len(events[i].Raw)
	}
	if len(events) > 0 {
		c.eventBytes = size / len(events)
	}
	return size
}

// mostOfASlice is how many events to ask for at once, to spare round trips.
func (c *cutter) mostOfASlice() int { return 1 + (sliceBytes-sliceBatchBytes)/c.eventBytes }

func (c *cutter) seconds(at bson.Timestamp) float64 {
	return float64(at.T) + min(1, float64(at.I)/max(1, c.perSecond))
}

// learn sets the stride from the size of a stretch that has been read.
func (c *cutter) learn(from, through bson.Timestamp, size int) {
	span := max(c.seconds(through)-c.seconds(from), 1/c.perSecond)
	c.stride = span * min(sliceBytes/float64(size+1), 3)
}

// next returns a time after from.
func (c *cutter) next(from bson.Timestamp) bson.Timestamp {
	whole, fraction := math.Modf(min(c.seconds(from)+c.stride, math.MaxUint32-1))
	end := bson.Timestamp{T: uint32(whole), I: uint32(fraction * c.perSecond)}
	if !end.After(from) {
		return LogPosition{Time: from}.Start()
	}
	return end
}
