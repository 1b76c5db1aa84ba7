package source

import (
	"context"
	"encoding/hex"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
)

// access is one way of having the server run a query.
//
// Left to itself, the server may walk an index in which an update moves a
// document behind the cursor, so that it is never seen. And a shard's secondary
// may delete a moved chunk under a cursor. Reading at one point in time rules
// out both; so do an order that no update changes, and the primary.
type access struct {
	hint      bson.M
	snapshot  bool
	onPrimary bool
}

var (
	byID          = bson.M{"_id": 1}
	inStoredOrder = bson.M{"$natural": 1}
)

// The server's codes for a point in time that it cannot read at, or no longer.
var lostSnapshotCodes = []int32{239, 246, 272}

func lostSnapshot(err error) bool { return slices.Contains(lostSnapshotCodes, code(err)) }

func (r Reader) hasSnapshots() bool { return r.client.Server.Causal && !r.noSnapshot }

func (r Reader) readsShardSecondaries() bool {
	return r.client.Server.Sharded && r.client.reads.Mode() != readpref.PrimaryMode
}

// accessByID lists the ways to read a collection by _id, best first. A filter with $text takes no hint.
func (r Reader) accessByID() []access {
	if r.readsShardSecondaries() {
		return []access{{hint: byID, snapshot: true}, {hint: byID, onPrimary: true}, {snapshot: true}, {onPrimary: true}}
	}
	return []access{{hint: byID}, {snapshot: true}, {}}
}

// accessToRows lists the ways to read in no particular order, best first. A
// snapshot leaves a view its indexes, but lasts only some minutes.
func (r Reader) accessToRows() []access {
	onPrimary := r.readsShardSecondaries()
	if r.collection.Kind != "view" && (r.collection.Kind != "timeseries" || len(r.filter) == 0) {
		return []access{{onPrimary: onPrimary}}
	}
	return []access{{snapshot: true}, {hint: inStoredOrder, onPrimary: onPrimary}, {onPrimary: onPrimary}}
}

// open runs a command in the first of the ways that the server takes.
func (r Reader) open(ctx context.Context, command bson.D, ways ...access) (opened *cursor, err error) {
	for _, way := range ways {
		if way.snapshot && !r.hasSnapshots() {
			continue
		}
		if opened, err = r.openPinned(ctx, command, way); !isRefusal(err) {
			break
		}
	}
	return opened, err
}

// pinned reports whether the server itself checks that each query reaches the
// same collection. A missing one would otherwise just look empty.
func (r Reader) pinned() bool { return r.collection.UUID != "" && !r.client.cannotPin.Load() }

func (r Reader) openPinned(ctx context.Context, command bson.D, way access) (*cursor, error) {
	concern, open := readConcern(r.after), r.client.open
	if way.snapshot {
		concern = readConcernAt("snapshot", r.after)
	}
	if way.onPrimary {
		open = r.client.openOnPrimary
	}
	command = append(slices.Clip(command), concern)
	if way.hint != nil {
		command = append(command, bson.E{Key: "hint", Value: way.hint})
	}
	if !r.pinned() {
		return open(ctx, r.collection.Database, command)
	}
	uuid, _ := hex.DecodeString(r.collection.UUID)
	pin := bson.E{Key: "collectionUUID", Value: bson.Binary{Subtype: bson.TypeBinaryUUID, Data: uuid}}
	opened, err := open(ctx, r.collection.Database, append(command, pin))
	if (isRefusal(err) && !lostSnapshot(err) && code(err) != codeMaxTimeExpired) || code(err) == codeUnauthorized {
		if opened, err = open(ctx, r.collection.Database, command); err == nil {
			r.client.cannotPin.Store(true)
		}
	}
	return opened, err
}

// readConcern reads what a majority has committed, at or after a time if it is not zero.
func readConcern(after bson.Timestamp) bson.E { return readConcernAt("majority", after) }

func readConcernAt(level string, after bson.Timestamp) bson.E {
	concern := bson.D{{Key: "level", Value: level}}
	if !after.IsZero() {
		concern = append(concern, bson.E{Key: "afterClusterTime", Value: after})
	}
	return bson.E{Key: "readConcern", Value: concern}
}
