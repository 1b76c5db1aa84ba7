package tap

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

// stateFormat is the version of Bookmark. Every release must open each earlier one.
const stateFormat = 1

// Bookmark is a stream's part of the state, as schemas/state.json describes it.
// Once a run has begun, it changes only in the writer's commit functions.
type Bookmark struct {
	ReplicationKey string `json:"replication_key"`
	Value          string `json:"replication_key_value"`
	Format         int    `json:"format"`

	// What the target's rows were read from, and how.
	Method     Method `json:"method"`
	Stream     string `json:"stream"`
	Database   string `json:"database"`
	Collection string `json:"collection"`
	UUID       string `json:"uuid"`
	Gone       bool   `json:"gone"`
	Shape      string `json:"shape"`
	Audit      bool   `json:"audit"`

	Version      int64        `json:"version"`
	Snapshot     Phase        `json:"snapshot"`
	SnapshotTime uint32       `json:"snapshot_time"`
	Ranges       []*raw.Range `json:"ranges"`

	ClusterTime clusterTime  `json:"cluster_time"`
	Positions   []Position   `json:"positions"`
	QuotedIDs   raw.ClassSet `json:"quoted_ids"`
	PlainIDs    raw.ClassSet `json:"plain_ids"`
}

// Phase is how far a stream's snapshot has come.
type Phase string

// A snapshot is due, then running, then complete. The first one differs in
// that it may use batch files; one due after a drop, in that a missing
// collection counts as empty.
const (
	firstDue     Phase = "first"
	due          Phase = "pending"
	dueAfterDrop Phase = "dropped"
	firstRunning Phase = "first_running"
	running      Phase = "running"
	complete     Phase = "complete"
)

func (p Phase) isRunning() bool { return p == running || p == firstRunning }
func (p Phase) isDue() bool     { return !p.isRunning() && p != complete }

func newBookmark(method Method) *Bookmark {
	b := &Bookmark{ReplicationKey: "replication_key", Format: stateFormat, Method: method}
	b.restart(firstDue)
	return b
}

// restart forgets what was scanned. A change stream goes on from where it is.
func (b *Bookmark) restart(phase Phase) {
	if b.Snapshot == dueAfterDrop || (b.Snapshot.isRunning() && b.Gone) {
		phase = dueAfterDrop // its rows have yet to be swept
	}
	b.Snapshot, b.Ranges, b.Positions = phase, []*raw.Range{}, []Position{}
	b.PlainIDs &^= b.QuotedIDs
	if b.Method != LogBased {
		b.Value = ""
	}
}

// begin starts the snapshot that is due. Its version is above that of every row
// in the target, even one from a run whose state was lost.
func (b *Bookmark) begin(collection source.Collection) {
	b.Version = max(b.Version+1, time.Now().UnixMilli())
	b.UUID, b.Gone = collection.UUID, !collection.Exists()
	if b.Snapshot == firstDue {
		b.Snapshot = firstRunning
	} else {
		b.Snapshot = running
	}
	if collection.Exists() {
		b.Ranges = []*raw.Range{{}}
	}
}

// replace puts parts, which may be none, in the place of a range.
func (b *Bookmark) replace(old *raw.Range, parts []raw.Range) {
	at := slices.Index(b.Ranges, old)
	b.Ranges = slices.Delete(b.Ranges, at, at+1)
	for i := range parts {
		b.Ranges = slices.Insert(b.Ranges, at+i, &parts[i])
	}
	if len(b.Ranges) == 0 && b.Method == Incremental {
		b.Value = b.highestObjectID()
	}
}

// highestObjectID returns INCREMENTAL's progress in the form that the Python tap resumes from.
func (b *Bookmark) highestObjectID() string {
	if position := b.position(raw.ObjectID); position != nil && b.position(raw.Other) == nil {
		return string(record.AppendScanKey(nil, position.Last.Value().Value))
	}
	return ""
}

func (b *Bookmark) position(class raw.Class) *Position {
	if i := slices.IndexFunc(b.Positions, func(p Position) bool { return p.Class == class }); i >= 0 {
		return &b.Positions[i]
	}
	return nil
}

func (b *Bookmark) logPosition() source.LogPosition {
	return source.LogPosition{Time: bson.Timestamp(b.ClusterTime), Token: b.Value}
}

func (b *Bookmark) setLogPosition(position source.LogPosition) {
	b.ClusterTime, b.Value = clusterTime(position.Time), position.Token
}

func (b *Bookmark) advance(reached source.LogPosition) {
	b.setLogPosition(b.logPosition().Advance(reached))
}

type clusterTime bson.Timestamp

func (c clusterTime) MarshalText() ([]byte, error) {
	if c == (clusterTime{}) {
		return nil, nil
	}
	return fmt.Appendf(nil, "%d.%d", c.T, c.I), nil
}

func (c *clusterTime) UnmarshalText(text []byte) (err error) {
	if len(text) > 0 {
		_, err = fmt.Sscanf(string(text), "%d.%d", &c.T, &c.I)
	}
	return err
}

var validateBookmark = sync.OnceValue(singer.Schema(schemas.State).Validator)

// parseBookmark reads our own bookmarks and the Python tap's, which it returns
// with format 0. It returns nil for one that holds no progress.
func parseBookmark(text []byte) (*Bookmark, error) {
	var head struct {
		Format *int    `json:"format"`
		Value  *string `json:"replication_key_value"`
	}
	if err := singer.DecodeJSON(text, &head); err != nil {
		return nil, err
	}
	switch {
	case head.Format == nil:
		return parsePythonBookmark(singer.Members(text), head.Value)
	case *head.Format > stateFormat:
		return nil, fmt.Errorf("it has format %d, from a newer release of this tap; upgrade the tap", *head.Format)
	}
	if err := validateBookmark()(text); err != nil {
		return nil, err
	}
	b := &Bookmark{}
	if err := singer.DecodeJSON(text, b); err != nil {
		return nil, err
	}
	for _, position := range b.Positions {
		if position.From.Class() != position.Class || position.Last.Class() != position.Class {
			return nil, fmt.Errorf("its %s position holds a value of another type", position.Class)
		}
	}
	// The value may have been edited, or moved on by the Python tap.
	if b.Value != "" && (b.Method == LogBased || (len(b.Ranges) == 0 && b.Value != b.highestObjectID())) {
		return b, b.takeValue(b.Value)
	}
	return b, nil
}

func parsePythonBookmark(fields singer.Object, value *string) (*Bookmark, error) {
	if value == nil || *value == "" {
		for _, name := range fields.Names() {
			if !slices.Contains([]string{"replication_key", "replication_key_value", "replication_key_signpost", "starting_replication_value", "progress_markers"}, name) {
				return nil, fmt.Errorf("it has %q but no replication_key_value, so it is neither this tap's nor meltanolabs-tap-mongodb's", name)
			}
		}
		return nil, nil
	}
	b := newBookmark(LogBased)
	if scanKey.MatchString(*value) {
		b.Method = Incremental
	}
	b.Format, b.Snapshot = 0, complete
	return b, b.takeValue(*value)
}

// scanKey matches a replication key of a scanned ObjectId, or a date alone.
var scanKey = regexp.MustCompile(`^(\d{4}-\d\d-\d\d[^|]*)(?:\|([0-9a-f]{24}))?$`)

// takeValue makes replication_key_value the place to resume from.
func (b *Bookmark) takeValue(value string) error {
	if b.Method == LogBased {
		position, err := source.ParseToken(value)
		if position.Opaque() {
			position.Time = bson.Timestamp(b.ClusterTime)
		}
		b.setLogPosition(position)
		return err
	}
	parts := scanKey.FindStringSubmatch(value)
	if parts == nil {
		return errors.New("its replication_key_value is not like 2024-01-31T12:00:00+00:00|<ObjectId>")
	}
	moment, err := singer.ParseTime(parts[1])
	last := objectIDAt(moment.Unix())
	if id, notThere := bson.ObjectIDFromHex(parts[2]); notThere == nil {
		last = raw.KeyFor(id)
	}
	b.Positions = slices.DeleteFunc(b.Positions, func(p Position) bool { return p.Class == raw.ObjectID })
	b.Positions = append(b.Positions, Position{Class: raw.ObjectID, From: raw.ObjectID.Floor(), Last: last, Tally: Tally{Count: unknownCount}})
	b.Value = b.highestObjectID()
	return err
}

// bookmarkError reports a bookmark that cannot be understood, which is never a fresh start.
func bookmarkError(id string, err error) error {
	return InputError{fmt.Errorf("state: the bookmark of %s: %w. Restore it, or remove it to reload the stream", id, err)}
}

func parseBookmarks(incoming map[string]json.RawMessage, streams []*stream) (map[string]*Bookmark, error) {
	bookmarks := map[string]*Bookmark{}
	for _, s := range streams {
		if text, ok := incoming[s.id]; ok {
			var err error
			if bookmarks[s.id], err = parseBookmark(text); err != nil {
				return nil, bookmarkError(s.id, err)
			}
		}
	}
	return bookmarks, nil
}
