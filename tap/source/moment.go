package source

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"tap-mongodb/tap/raw"
)

// Moment is the deployment's present.
type Moment struct {
	// Cluster is at or after every write that has been acknowledged.
	Cluster bson.Timestamp
	Wall    time.Time
}

var errNoMajority = errors.New("the replica set has not committed its latest writes to a majority; bring its missing members back")

// Now asks the primary for the time, and waits until a majority has what it covers.
func (c *Client) Now(ctx context.Context) (now Moment, err error) {
	err = c.retry(ctx, func(func()) error {
		if c.Server.Sharded && c.Server.Causal {
			// A mongos learns of writes made through others only when it hears from the shards.
			if _, err := c.run(ctx, "admin", listDatabases, readpref.Primary()); isTransient(err) {
				return err
			}
		}
		for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
			hello, err := c.hello(ctx, readpref.Primary())
			if err != nil {
				return err
			}
			if now.Wall.IsZero() {
				now = momentOf(hello)
			}
			if majority := timestamp(hello.Lookup("lastWrite", "majorityOpTime", "ts")); majority.IsZero() || !majority.Before(now.Cluster) {
				return nil
			}
		}
		return errNoMajority
	})
	return now, err
}

func momentOf(hello bson.Raw) Moment {
	now := Moment{Cluster: timestamp(raw.Field(hello, "operationTime")), Wall: time.Now()}
	if wall, ok := raw.Field(hello, "localTime").TimeOK(); ok {
		now.Wall = wall
	}
	if now.Cluster.IsZero() {
		now.Cluster.T = uint32(now.Wall.Unix())
	}
	return now
}

func timestamp(value bson.RawValue) (found bson.Timestamp) {
	found.T, found.I, _ = value.TimestampOK()
	return found
}
