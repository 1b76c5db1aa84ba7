// Package taptest is what the tests share: servers that start on first use,
// databases to fill, random documents, and a model of a target.
package taptest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"tap-mongodb/tap/testserver"

	. "tap-mongodb/singer/singertest"
)

// Database is one test's own database. Its methods take Extended JSON text or
// Go values, and may be called from any goroutine: they report with t.Error.
type Database struct {
	*mongo.Database
	Cluster *testserver.Cluster
	t       testing.TB
}

var databases atomic.Int64

// NewDatabase returns an empty database.
func NewDatabase(t testing.TB, cluster *testserver.Cluster) *Database {
	return &Database{cluster.Client.Database(fmt.Sprint("db", databases.Add(1))), cluster, t}
}

// Doc parses Extended JSON text, and returns any other value as it is.
func Doc(value any) any {
	text, isText := value.(string)
	if !isText {
		return value
	}
	var wrapper bson.D
	if err := bson.UnmarshalExtJSON([]byte(`{"v":`+text+`}`), false, &wrapper); err != nil {
		panic(fmt.Errorf("%s: %w", text, err))
	}
	return wrapper[0].Value
}

func (d *Database) report(_ any, err error) {
	if err != nil {
		d.t.Errorf("writing to %s: %v", d.Name(), err)
	}
}

// Insert adds documents.
func (d *Database) Insert(collection string, documents ...any) {
	parsed := make([]any, len(documents))
	for i, document := range documents {
		parsed[i] = Doc(document)
	}
	d.report(d.Collection(collection).InsertMany(context.Background(), parsed))
}

// Fill adds documents with the integer ids from first on, and some padding.
func (d *Database) Fill(collection string, first, count, padding int) {
	documents := make([]any, count)
	for i := range documents {
		documents[i] = bson.D{{Key: "_id", Value: first + i}, {Key: "pad", Value: strings.Repeat("x", padding)}}
	}
	d.Insert(collection, documents...)
}

// Update changes the matching documents.
func (d *Database) Update(collection string, filter, update any) {
	d.report(d.Collection(collection).UpdateMany(context.Background(), Doc(filter), Doc(update)))
}

// Replace replaces one document.
func (d *Database) Replace(collection string, filter, document any) {
	d.report(d.Collection(collection).ReplaceOne(context.Background(), Doc(filter), Doc(document)))
}

// Delete removes the matching documents.
func (d *Database) Delete(collection string, filter any) {
	d.report(d.Collection(collection).DeleteMany(context.Background(), Doc(filter)))
}

// Command runs a command on the database. In its text, $DB stands for the database's name.
func (d *Database) Command(command string) { d.command(d.Database, command) }

// Admin is Command on the admin database.
func (d *Database) Admin(command string) {
	adminTurn.Lock()
	defer adminTurn.Unlock()
	d.command(d.Client().Database("admin"), command)
}

// A shard refuses a second chunk migration while one is under way.
var adminTurn sync.Mutex

func (d *Database) command(on *mongo.Database, command string) {
	d.report(nil, on.RunCommand(context.Background(), Doc(strings.ReplaceAll(command, "$DB", d.Name()))).Err())
}

// Rename renames a collection, over any other of the new name.
func (d *Database) Rename(from, to string) {
	d.Admin(fmt.Sprintf(`{"renameCollection": "$DB.%s", "to": "$DB.%s", "dropTarget": true}`, from, to))
}

// Transaction runs writes, which must use its context, in one transaction.
func (d *Database) Transaction(writes func(ctx context.Context) error) error {
	return d.Client().UseSession(context.Background(), func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) { return nil, writes(ctx) })
		return err
	})
}

// KillCursors kills the database's idle cursors on the primary, and counts them.
func (d *Database) KillCursors() (killed int) {
	ctx := context.Background()
	var cursors []struct {
		NS     string
		Cursor struct {
			ID int64 `bson:"cursorId"`
		}
	}
	found, err := d.Client().Database("admin").Aggregate(ctx, Doc(fmt.Sprintf(
		`[{"$currentOp": {"idleCursors": true, "allUsers": true, "localOps": true}}, {"$match": {"type": "idleCursor", "ns": {"$regex": "^%s\\."}}}]`, d.Name())))
	if err != nil || found.All(ctx, &cursors) != nil {
		return 0
	}
	for _, c := range cursors {
		kill := bson.D{{Key: "killCursors", Value: strings.TrimPrefix(c.NS, d.Name()+".")}, {Key: "cursors", Value: bson.A{c.Cursor.ID}}}
		if d.RunCommand(ctx, kill).Err() == nil {
			killed++
		}
	}
	return killed
}

// OplogEnd returns the time of the oldest entry for 1, and of the newest for -1.
// It is zero if the oplog was being cut.
func (d *Database) OplogEnd(direction int) bson.Timestamp {
	var found struct{ TS bson.Timestamp }
	_ = d.Client().Database("local").Collection("oplog.rs").FindOne(context.Background(), bson.M{},
		options.FindOne().SetSort(bson.M{"$natural": direction})).Decode(&found)
	return found.TS
}

// RollOplog writes to another database until the oplog has lost all that it holds now.
func (d *Database) RollOplog() {
	d.t.Helper()
	noise, newest := NewDatabase(d.t, d.Cluster), d.OplogEnd(-1)
	noise.Fill("noise", 0, 1, 0)
	Eventually(d.t, "the oplog rolls", func() bool {
		noise.Replace("noise", `{}`, bson.M{"pad": strings.Repeat("x", 100_000), "at": time.Now()})
		return d.OplogEnd(1).T > newest.T
	})
}

// AtLeast reports whether the server's major version is this or later.
func (d *Database) AtLeast(major int) bool {
	var build struct {
		Version []int `bson:"versionArray"`
	}
	d.report(nil, d.RunCommand(context.Background(), bson.M{"buildInfo": 1}).Decode(&build))
	return build.Version[0] >= major
}

// Shard splits a collection on a field: below 0 on shard0, the rest on shard1.
func (d *Database) Shard(collection, field string) {
	d.Split(collection, field)
	d.MoveChunk(collection, field, "shard1")
}

// Split makes the two chunks of Shard, and leaves both on shard0.
func (d *Database) Split(collection, field string) {
	d.Admin(`{"enableSharding": "$DB", "primaryShard": "shard0"}`)
	d.Admin(fmt.Sprintf(`{"shardCollection": "$DB.%s", "key": {%q: 1}}`, collection, field))
	d.Admin(fmt.Sprintf(`{"split": "$DB.%s", "middle": {%q: 0}}`, collection, field))
}

// MoveChunk moves the chunk from 0 up. A busy machine can make a migration time out, so it insists.
func (d *Database) MoveChunk(collection, field, shard string) {
	adminTurn.Lock()
	defer adminTurn.Unlock()
	var err error
	for range 3 {
		if err = d.Cluster.Admin(Doc(fmt.Sprintf(`{"moveChunk": "%s.%s", "find": {%q: 0}, "to": %q}`, d.Name(), collection, field, shard))); err == nil {
			break
		}
	}
	d.report(nil, err)
}
