package source

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"tap-mongodb/tap/raw"
)

const (
	// batchBytes is as fast as the server's 16 MB, in a fraction of the memory.
	batchBytes = 1 << 20
	// distantBytes are shared among the cursors to a distant server, where each
	// batch costs a round trip. With ordinary documents, that keeps a run in 64 MB.
	distantBytes = 10 << 20
	// firstBatchSize is asked for before the size of the documents is known.
	firstBatchSize = 200
)

// cursor reads the result of a command a whole batch at a time.
type cursor struct {
	owner      *mongo.Cursor
	batches    *driver.BatchCursor
	subject    string // what is read, for the log
	batchBytes int
	expected   int // the next batch's length
}

func (c *Client) open(ctx context.Context, database string, command bson.D) (*cursor, error) {
	return c.openOn(ctx, database, command, c.reads)
}

// openOnPrimary is for commands that a lagging secondary would answer from the past.
func (c *Client) openOnPrimary(ctx context.Context, database string, command bson.D) (*cursor, error) {
	return c.openOn(ctx, database, command, readpref.Primary())
}

func (c *Client) openOn(ctx context.Context, database string, command bson.D, from *readpref.ReadPref) (*cursor, error) {
	defer c.noteRoundTrip(time.Now())
	owner, err := c.mongo.Database(database).RunCommandCursor(ctx, command, options.RunCmd().SetReadPreference(from))
	subject := subjectOf(database, command)
	if err != nil {
		return nil, &commandError{subject, c.redactFor(ctx, database, command, from, err)}
	}
	//nolint:staticcheck // Only the batch cursor shows batches and their resume tokens.
	opened := &cursor{owner: owner, batches: mongo.BatchCursorFromCursor(owner), subject: subject, batchBytes: c.batchBytes()}
	opened.ask(firstBatchSize) // after an empty first batch, the server would send 16 MB
	return opened, nil
}

func (c *Client) batchBytes() int {
	if !c.near.Load() {
		return max(batchBytes, min(distantBytes/cap(c.slots), distantBytes/2))
	}
	return batchBytes
}

// next returns the next batch, which may be empty. The driver gives each reply
// a buffer of its own, so the documents stay valid.
func (c *cursor) next(ctx context.Context) ([]bson.Raw, error) {
	if !c.batches.Next(ctx) {
		if err := c.batches.Err(); err != nil {
			return nil, &commandError{c.subject, redact(err)}
		}
		return nil, nil
	}
	batch := c.batches.Batch()
	documents := make([]bson.Raw, 0, c.expected)
	for _, document := range raw.Fields(batch.List) {
		documents = append(documents, document.Value)
	}
	c.ask(batchLength(c.batchBytes, len(batch.List)/len(documents)))
	return documents, nil
}

// limit asks for no more than count documents in the next batch.
func (c *cursor) limit(count int) { c.ask(min(c.expected, count)) }

func (c *cursor) ask(count int) {
	c.expected = count
	c.batches.SetBatchSize(int32(count))
}

// batchLength returns how many documents fill a batch.
func batchLength(batchBytes, documentBytes int) int {
	const sliceBytes = 32
	return 1 + batchBytes/(documentBytes+sliceBytes)
}

func (c *cursor) more() bool { return c.batches.ID() != 0 }

func (c *cursor) close() {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	_ = c.owner.Close(ctx)
}

// drain calls each for every batch, until it returns an error.
func (c *cursor) drain(ctx context.Context, each func(documents []bson.Raw, more bool) error) error {
	defer c.close()
	for {
		documents, err := c.next(ctx)
		if err == nil {
			err = each(documents, c.more())
		}
		if err != nil || !c.more() {
			return err
		}
	}
}

// collect returns all that the opened cursor gives, with retries.
func (c *Client) collect(ctx context.Context, open func() (*cursor, error)) (all []bson.Raw, err error) {
	err = c.retry(ctx, func(func()) error {
		opened, err := open()
		all = nil
		if err != nil {
			return err
		}
		return opened.drain(ctx, func(documents []bson.Raw, _ bool) error {
			all = append(all, documents...)
			return nil
		})
	})
	return all, err
}

// firstBatch stands in for the option singleBatch, which a view does not take. It retries.
func (c *Client) firstBatch(ctx context.Context, open func() (*cursor, error)) (documents []bson.Raw, more bool, err error) {
	err = c.retry(ctx, func(func()) error {
		opened, err := open()
		if err != nil {
			return err
		}
		defer opened.close()
		documents, err = opened.next(ctx)
		more = opened.more()
		return err
	})
	return documents, more, err
}
