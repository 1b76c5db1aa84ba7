package tap

import (
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

// stateFormat is the version of Bookmark. Every release must open each earlier one.
const stateFormat = 2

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
	Swept      bool   `json:"swept"`
	// Rendering is empty in a bookmark from before format 2, which is taken to fit.
	Rendering   string `json:"rendering"`
	EventFilter string `json:"event_filter"`
	Columns     string `json:"columns"`
	RenamedFrom string `json:"renamed_from"`

	Version      int64        `json:"version"`
	SweepAgain   bool         `json:"sweep_again"`
	ReadAt       int64        `json:"read_at"`
	Snapshot     Phase        `json:"snapshot"`
	SnapshotTime uint32       `json:"snapshot_time"`
	Ranges       []*raw.Range `json:"ranges"`

	ClusterTime clusterTime  `json:"cluster_time"`
	Positions   []Position   `json:"positions"`
	Census      Census       `json:"census"`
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
	b.SweepAgain, b.Census = false, Census{}
	if b.Method != LogBased {
		b.Value = ""
	}
}

// renewVersion takes a version above that of every row in the target, even one
// from a run whose state was lost.
//
// A LOG_BASED stream does so as soon as a snapshot is due, since its events go
// on meanwhile. A target may load one of them after the snapshot's row for the
// same document, and would then sweep that row if the event had an older version.
func (b *Bookmark) renewVersion() { b.Version = max(b.Version+1, time.Now().UnixMilli()) }

// rowVersion is never 0, for none: some targets never sweep a row without one.
func (b *Bookmark) rowVersion() int64 { return max(1, b.Version) }

// begin starts the snapshot that is due.
func (b *Bookmark) begin(collection source.Collection) {
	if b.Method != LogBased {
		b.renewVersion()
	}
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

// Census counts the documents that lie behind INCREMENTAL's positions, out of sight of their checksums.
type Census struct {
	Taken bool `json:"taken"`
	// Estimate is the server's quick count of all documents, as of the last run.
	Estimate int64 `json:"estimate"`
	// Older is the number of _ids up to the start of their position's stretch.
	Older int64 `json:"older"`
	// Error is by how much the quick count is too high, as after an unclean shutdown.
	Error int64 `json:"error"`
}
