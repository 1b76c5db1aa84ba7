package source

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Peek returns up to count matching documents, in one batch, from the low (1) or
// high (-1) end of the _id order, or in any order (0). It returns none if the
// server refuses the query or passes the time limit; a scan reports such a fault itself.
func (c *Client) Peek(ctx context.Context, collection Collection, filter bson.D, end, count int, limit time.Duration) (documents []bson.Raw, err error) {
	command := bson.D{
		{Key: "find", Value: collection.Name}, {Key: "filter", Value: raw.And(filter)}, {Key: "limit", Value: count},
		{Key: "batchSize", Value: count}, {Key: "maxTimeMS", Value: limit.Milliseconds()},
	}
	if end != 0 && !collection.Computed() {
		command = append(command, bson.E{Key: "sort", Value: bson.M{"_id": end}})
	}
	err = c.retry(ctx, func(func()) error {
		opened, err := c.open(ctx, collection.Database, command)
		if code(err) == codeMaxTimeExpired || (code(err) != 0 && !isTransient(err)) {
			return nil
		} else if err != nil {
			return err
		}
		defer opened.close()
		documents, err = opened.next(ctx)
		return err
	})
	return documents, err
}
