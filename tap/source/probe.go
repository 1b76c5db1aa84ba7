package source

import (
	"context"
	"errors"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Probe checks that the stream opens, and that the oplog reaches back to from.
func (c *Client) Probe(ctx context.Context, w Watch, from LogPosition) error {
	return c.probe(ctx, w, from, 500*time.Millisecond)
}

// SeemsLost is a Probe that costs the server less, and may miss a loss if it is very busy.
func (c *Client) SeemsLost(ctx context.Context, w Watch, from LogPosition) bool {
	release, err := c.logSlots.acquire(ctx)
	if err != nil {
		return false
	}
	defer release()
	return errors.Is(c.probe(ctx, w, from, 100*time.Millisecond), ErrHistoryLost)
}

func (c *Client) probe(ctx context.Context, w Watch, from LogPosition, limit time.Duration) error {
	w.MayEnable, w.Only, w.Stages = false, nil, nil
	return c.retry(ctx, func(func()) error {
		for {
			// The server checks the oplog only once it reads, and then reads until
			// it finds an event. If the time runs out, the check has passed.
			opened, err := c.open(ctx, w.runsOn(), append(w.command(from, 1), bson.E{Key: "maxTimeMS", Value: limit.Milliseconds()}))
			if err == nil {
				opened.batches.SetMaxAwaitTime(50 * time.Millisecond)
				if first, _ := opened.next(ctx); len(first) == 0 && c.Server.Sharded {
					_, err = opened.next(ctx)
				}
				opened.close()
			}
			if err == nil || code(err) == codeMaxTimeExpired || code(err) == codeObjectTooLarge {
				return nil
			}
			if err = c.adapt(ctx, &w, err, true); !errors.Is(err, errReopen) {
				return err
			}
		}
	})
}

// OldestEvent finds the start of the oplog by bisection, which needs no right
// to read the oplog. It is zero if the oplog has never been cut.
func (c *Client) OldestEvent(ctx context.Context, w Watch, now time.Time) (time.Time, error) {
	lost, kept := int64(2), now.Unix()
	for probe := lost; lost < kept-1; probe = (lost + kept) / 2 {
		switch err := c.Probe(ctx, w, Before(time.Unix(probe, 0))); {
		case errors.Is(err, ErrHistoryLost):
			lost = probe
		case err != nil || probe == lost:
			return time.Time{}, err
		default:
			kept = probe
		}
	}
	return time.Unix(kept, 0), nil
}

// OplogStart returns the time of the oplog's oldest entry, or zero if it cannot
// be told. A user who may not read the oplog gets it from a few probes, a tenth or so too late.
func (c *Client) OplogStart(ctx context.Context, w Watch, now time.Time) time.Time {
	if !c.Server.Sharded && c.Server.Causal {
		reply, err := c.run(ctx, "local", bson.D{
			{Key: "find", Value: "oplog.rs"}, {Key: "limit", Value: 1}, {Key: "singleBatch", Value: true}, {Key: "projection", Value: bson.M{"ts": 1}},
		}, c.reads)
		if oldest := timestamp(reply.Lookup("cursor", "firstBatch", "0", "ts")); err == nil && !oldest.IsZero() {
			return time.Unix(int64(oldest.T), 0)
		}
	}
	kept, lost := time.Second, 10*365*24*time.Hour // ages
	if !c.SeemsLost(ctx, w, Before(now.Add(-lost))) {
		return time.Time{} // nothing has been cut yet
	}
	for lost > kept+kept/10+time.Second && ctx.Err() == nil {
		if age := time.Duration(math.Sqrt(float64(kept) * float64(lost))); c.SeemsLost(ctx, w, Before(now.Add(-age))) {
			lost = age
		} else {
			kept = age
		}
	}
	return now.Add(-kept)
}
