// Package state is a stream's bookmark: what it holds, how progress changes it,
// and when the settings outdate it. Nothing here does I/O.
package state

import (
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// format is the version of Bookmark. Every release must open each earlier one.
const format = 2

// Bookmark is a stream's part of the state, as schemas/state.json describes it.
// It is a value: Apply returns another, and nothing changes its slices in place.
type Bookmark struct {
	ReplicationKey string `json:"replication_key"`
	Value          string `json:"replication_key_value"`
	Format         int    `json:"format"`

	// What the target's rows were read from, and how.
	Method      config.Method `json:"method"`
	Stream      string        `json:"stream"`
	Database    string        `json:"database"`
	Collection  string        `json:"collection"`
	UUID        string        `json:"uuid"`
	Gone        bool          `json:"gone"`
	Contents    string        `json:"shape"`
	Audit       bool          `json:"audit"`
	Swept       bool          `json:"swept"`
	Rendering   string        `json:"rendering"`
	EventFilter string        `json:"event_filter"`
	Table       table.Memory  `json:"table"`
	RenamedFrom string        `json:"renamed_from"`

	Version      int64       `json:"version"`
	SweepOnce    bool        `json:"sweep_once"`
	SweepAgain   bool        `json:"sweep_again"`
	ReadAt       int64       `json:"read_at"`
	Snapshot     Phase       `json:"snapshot"`
	SnapshotTime uint32      `json:"snapshot_time"`
	Ranges       []raw.Range `json:"ranges"`
	// Rescans wait for the snapshot to be complete. While Rescanning, the ranges are the first one's.
	Rescans    []Rescan `json:"rescans"`
	Rescanning bool     `json:"rescanning"`
	Resynced   string   `json:"resynced"`

	// InPart says that the bookmark is a part's. Its ranges are then its own share, and Elsewhere has the others.
	InPart    bool    `json:"in_part,omitempty"`
	Elsewhere []Share `json:"elsewhere,omitempty"`

	ClusterTime clusterTime  `json:"cluster_time"`
	Watermarks  []Watermark  `json:"positions"`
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
	FirstDue     Phase = "first"
	Due          Phase = "pending"
	DueAfterDrop Phase = "dropped"
	FirstRunning Phase = "first_running"
	Running      Phase = "running"
	Complete     Phase = "complete"
)

// IsRunning reports whether the snapshot has begun, and is not complete.
func (p Phase) IsRunning() bool { return p == Running || p == FirstRunning }

// IsDue reports whether the snapshot has yet to begin.
func (p Phase) IsDue() bool { return !p.IsRunning() && p != Complete }

// RangeID is a range's upper bound. A range keeps it as it advances, and no two
// of a bookmark share one, so it names the range in any process that has the state.
type RangeID raw.Key

// IDOf returns the identity of a range.
func IDOf(ids raw.Range) RangeID { return RangeID(ids.Through) }

// Range returns what is left of a range, or false if it is done.
func (b Bookmark) Range(id RangeID) (raw.Range, bool) {
	if i := b.rangeIndex(id); i >= 0 {
		return b.Ranges[i], true
	}
	return raw.Range{}, false
}

func (b Bookmark) rangeIndex(id RangeID) int {
	return slices.IndexFunc(b.Ranges, func(ids raw.Range) bool { return IDOf(ids) == id })
}

// RowVersion is never 0, for none: some targets never sweep a row without one.
func (b Bookmark) RowVersion() int64 { return max(1, b.Version) }

// LogPosition returns how far the change stream was read.
func (b Bookmark) LogPosition() source.LogPosition {
	return source.LogPosition{Time: bson.Timestamp(b.ClusterTime), Token: b.Value}
}

// ClusterSeconds is the time for a row that is read now, or 0 if the method has none.
func (b Bookmark) ClusterSeconds() uint32 { return b.ClusterTime.T }

// highestObjectID returns INCREMENTAL's progress in the form that the Python tap resumes from.
func (b Bookmark) highestObjectID() string {
	_, followsAKey := WatermarkOf(b.Watermarks, raw.Other)
	if watermark, found := WatermarkOf(b.Watermarks, raw.ObjectID); found && !followsAKey {
		return string(record.AppendScanKey(nil, watermark.Last.Value().Value))
	}
	return ""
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
