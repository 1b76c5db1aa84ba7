package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
)

// ErrNoChangeStreams means that the server has none that the tap can use.
var ErrNoChangeStreams = errors.New("this server has no usable change streams")

// Watch describes a change stream, and remembers what the server refused.
type Watch struct {
	Database string
	// Collection is empty to watch the database. Only then lists the collections
	// that matter, or is nil to take them all.
	Collection string
	Only       []string
	// Databases, if set, has the whole deployment watched, for these. Database is then any one of them.
	Databases []string
	// Readable is any collection that the user may read.
	Readable string

	Stages Pipeline
	// ServerLookup has the server add the document to updates, for Stages to see.
	ServerLookup          bool
	PostImages, PreImages bool
	// Expanded asks for create, createIndexes and the like, if the server has them.
	Expanded bool
	// NeedsUpdateDescription forbids dropping that part to make an event fit.
	NeedsUpdateDescription bool
	// MayEnable allows modifyChangeStreams on DocumentDB.
	MayEnable bool
	// LookAhead, if set, is called for the events of a backlog that wait for their
	// turn, from several goroutines at once. It may fill in their Present.
	LookAhead func(context.Context, []Event)

	oversize  oversize
	enabledAt time.Time
}

// oversize is the way in which events over 16 MB are read. Each way costs the
// server something on every event, so none is used until such an event comes.
type oversize int

const (
	oversizeUnseen oversize = iota
	oversizeSplit
	oversizeTrim
)

// runsOn returns the database that the command is sent to.
func (w *Watch) runsOn() string {
	if w.Databases != nil {
		return "admin"
	}
	return w.Database
}

// databaseFilter uses patterns, since the server makes one of each name in an $in and tries them all on each oplog entry.
func (w *Watch) databaseFilter() bson.M {
	var patterns bson.A
	for names := range slices.Chunk(w.Databases, 100) {
		quoted := make([]string, len(names))
		for i, name := range names {
			quoted[i] = regexp.QuoteMeta(name)
		}
		patterns = append(patterns, bson.Regex{Pattern: "^(?:" + strings.Join(quoted, "|") + ")$"})
	}
	return bson.M{"ns.db": bson.M{"$in": patterns}}
}

func (w *Watch) target() any {
	if w.Collection == "" {
		return 1
	}
	return w.Collection
}

// command starts by time wherever it can. A token is refused by any stream that
// would not give its event, as happens when the selection changes.
func (w *Watch) command(from LogPosition, firstBatch int) bson.D {
	options := bson.M{"startAtOperationTime": from.Start()}
	if from.Opaque() {
		options = bson.M{"resumeAfter": bson.M{"_data": from.Token}}
	}
	// "required" would fail on the collections that are not selected too.
	if w.PostImages {
		options["fullDocument"] = "whenAvailable"
	} else if w.ServerLookup {
		options["fullDocument"] = "updateLookup"
	}
	if w.PreImages {
		options["fullDocumentBeforeChange"] = "whenAvailable"
	}
	if w.Expanded {
		options["showExpandedEvents"] = true
	}

	stages := bson.A{bson.M{"$changeStream": options}}
	if w.Databases != nil {
		options["allChangesForCluster"], stages = true, append(stages, bson.M{"$match": w.databaseFilter()})
	}
	if w.Only != nil && w.Collection == "" {
		// $out and a rename onto a collection name it only in "to".
		stages = append(stages, bson.M{"$match": bson.M{"$or": bson.A{
			bson.M{"ns.coll": bson.M{"$in": w.Only}},
			bson.M{"to.coll": bson.M{"$in": w.Only}},
			bson.M{"operationType": bson.M{"$in": bson.A{"dropDatabase", "invalidate"}}},
		}}})
	}
	stages = append(stages, w.Stages...)
	switch w.oversize {
	case oversizeSplit:
		stages = append(stages, bson.M{"$changeStreamSplitLargeEvent": bson.M{}})
	case oversizeTrim:
		stages = append(stages, bson.M{"$project": bson.M{"updateDescription": 0}})
	}
	return bson.D{{Key: "aggregate", Value: w.target()}, {Key: "pipeline", Value: stages}, {Key: "cursor", Value: bson.M{"batchSize": firstBatch}}}
}

var errReopen = errors.New("the change stream is to be opened again")

// adapt answers a change stream's error: with errReopen if another way may work.
func (c *Client) adapt(ctx context.Context, w *Watch, err error, opening bool) error {
	refused := opening && isRefusal(err)
	answer, _ := answerIn(err)
	switch {
	case changeStreamsAreOff(answer):
		return c.enableChangeStreams(ctx, w)
	case code(err) == codeCappedPositionLost && !c.Server.Causal:
		return ErrHistoryLost
	case code(err) == codeObjectTooLarge && w.oversize == oversizeUnseen:
		w.oversize = oversizeSplit
	case w.oversize == oversizeSplit && (refused || code(err) == codeObjectTooLarge) && !w.NeedsUpdateDescription:
		w.oversize = oversizeTrim
	case code(err) == codeObjectTooLarge || (refused && w.oversize == oversizeSplit):
		return errors.New("a change event is over 16 MB, and this server cannot split it; " +
			"take update_description, raw_event and document_before out of event_fields")
	case refused && w.Expanded:
		w.Expanded = false
	case refused && (w.PostImages || w.PreImages) && (w.Stages == nil || strings.Contains(answer.Message, "fullDocument")):
		return fmt.Errorf("the server refuses pre- and post-images, which need MongoDB 6.0 (%s); "+
			"use full_document lookup, without document_before", innermost(err))
	case refused && w.Stages != nil:
		return fmt.Errorf("the server refuses the change stream (%s); check change_stream_pipeline", innermost(err))
	case refused:
		return fmt.Errorf("%w (%s); use INCREMENTAL or FULL_TABLE", ErrNoChangeStreams, innermost(err))
	default:
		return err
	}
	return errReopen
}

func (c *Client) enableChangeStreams(ctx context.Context, w *Watch) error {
	const takesEffect = 30 * time.Second
	switch {
	case !w.MayEnable:
		return errors.New("change streams are off for this collection; enable them with modifyChangeStreams, " +
			"or set allow_modify_change_streams to true")
	case !w.enabledAt.IsZero() && time.Since(w.enabledAt) > takesEffect:
		return errors.New("change streams are still off after modifyChangeStreams; run again in a few minutes")
	case !w.enabledAt.IsZero():
		time.Sleep(time.Second)
		return errReopen
	}
	c.log.Info(fmt.Sprintf("enabling change streams on %s.%s", w.Database, w.Collection))
	if _, err := c.run(ctx, "admin", bson.D{
		{Key: "modifyChangeStreams", Value: 1}, {Key: "database", Value: w.Database},
		{Key: "collection", Value: w.Collection}, {Key: "enable", Value: true},
	}, readpref.Primary()); err != nil {
		return fmt.Errorf("enabling change streams, which needs the modifyChangeStreams privilege: %w", err)
	}
	w.enabledAt = time.Now()
	return errReopen
}
