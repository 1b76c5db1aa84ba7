package state

import (
	"slices"
	"time"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

// Progress is something that has happened to a stream: one of the types in this file.
type Progress interface{ applyTo(Bookmark) Bookmark }

// Apply returns the bookmark after some progress.
func Apply(b Bookmark, progress ...Progress) Bookmark {
	for _, step := range progress {
		b = step.applyTo(b)
	}
	return b
}

// SnapshotDue forgets what was scanned. A change stream goes on from where it is.
type SnapshotDue struct {
	Dropped bool // a missing collection counts as empty
	// Stale says that the target has rows which the snapshot will not overwrite, though they do not belong.
	Stale bool
	At    time.Time
}

func (p SnapshotDue) applyTo(b Bookmark) Bookmark {
	b.SweepOnce = p.Stale || b.QuotedIDs&b.PlainIDs != 0 || (b.SweepOnce && b.Snapshot != Complete)
	awaitsSweep := b.Snapshot == DueAfterDrop || (b.Snapshot.IsRunning() && b.Gone)
	if b.Snapshot = Due; p.Dropped || awaitsSweep {
		b.Snapshot = DueAfterDrop
	}
	b.Ranges, b.Watermarks, b.Census, b.SweepAgain = []raw.Range{}, []Watermark{}, Census{}, false
	b.Rescans, b.Rescanning = []Rescan{}, false
	b.PlainIDs &^= b.QuotedIDs
	if b.Method == config.LogBased {
		return b.withNewVersion(p.At)
	}
	b.Value = ""
	return b
}

// withNewVersion takes a version above that of every row in the target, even
// one from a run whose state was lost.
//
// A LOG_BASED stream does so as soon as a snapshot is due, since its events go
// on meanwhile. A target may load one of them after the snapshot's row for the
// same document, and would then sweep that row if the event had an older version.
func (b Bookmark) withNewVersion(at time.Time) Bookmark {
	b.Version = max(b.Version+1, at.UnixMilli())
	return b
}

// SnapshotBegun starts the snapshot that is due, on the collection as it is now.
type SnapshotBegun struct {
	Collection source.Collection
	At         time.Time
	// ClusterTime is in epoch seconds, for LOG_BASED.
	ClusterTime uint32
}

func (p SnapshotBegun) applyTo(b Bookmark) Bookmark {
	switch {
	case b.Method == config.Incremental && !b.Swept && !b.SweepOnce:
		b.Version = 0
	case b.Method != config.LogBased:
		b = b.withNewVersion(p.At)
	}
	if b.Snapshot == FirstDue {
		b.Snapshot = FirstRunning
	} else {
		b.Snapshot = Running
	}
	b.UUID, b.Gone, b.SnapshotTime = p.Collection.UUID, !p.Collection.Exists(), p.ClusterTime
	if p.Collection.Exists() {
		b.Ranges = []raw.Range{{}}
	}
	return b
}

// IncrementPlanned moves the watermarks, and gives the ranges that must be read to get there.
type IncrementPlanned struct {
	Watermarks []Watermark
	Ranges     []raw.Range
	Census     Census
}

func (p IncrementPlanned) applyTo(b Bookmark) Bookmark {
	b.Watermarks, b.Census = append([]Watermark{}, p.Watermarks...), p.Census
	return b.withRanges(append([]raw.Range{}, p.Ranges...))
}

// RangeAdvanced says that a range has been read through a key.
type RangeAdvanced struct {
	Range RangeID
	Past  raw.Key
}

func (p RangeAdvanced) applyTo(b Bookmark) Bookmark {
	return RangeSplit{p.Range, []raw.Range{{After: p.Past, Through: raw.Key(p.Range)}}}.applyTo(b)
}

// RangeDone says that a range has been read to its end.
type RangeDone struct{ Range RangeID }

func (p RangeDone) applyTo(b Bookmark) Bookmark { return RangeSplit{Range: p.Range}.applyTo(b) }

// RangeSplit puts parts in the place of a range.
type RangeSplit struct {
	Range RangeID
	Parts []raw.Range
}

func (p RangeSplit) applyTo(b Bookmark) Bookmark {
	if i := b.rangeIndex(p.Range); i >= 0 {
		return b.withRanges(slices.Replace(slices.Clone(b.Ranges), i, i+1, p.Parts...))
	}
	return b
}

func (b Bookmark) withRanges(ranges []raw.Range) Bookmark {
	if b.Ranges = ranges; len(ranges) > 0 || b.InPart {
		return b
	}
	if b.Method == config.Incremental {
		b.Value, b.Watermarks = b.highestObjectID(), slices.Clone(b.Watermarks)
		for i := range b.Watermarks {
			b.Watermarks[i].Unchanged, b.Watermarks[i].UnchangedThrough = 0, raw.Key{}
		}
	}
	if b.Rescanning {
		b.Rescans, b.Rescanning = b.Rescans[1:], false
	}
	return b
}

// Checksummed adds emitted documents to the watermarks' checksums, in the watermarks' order.
type Checksummed []Checksum

func (p Checksummed) applyTo(b Bookmark) Bookmark {
	b.Watermarks = slices.Clone(b.Watermarks)
	for i, checksum := range p {
		b.Watermarks[i].Checksum = b.Watermarks[i].Plus(checksum)
	}
	return b
}

// SnapshotCompleted follows the sweep. SweepAgain has the next run repeat that.
type SnapshotCompleted struct{ SweepAgain bool }

func (p SnapshotCompleted) applyTo(b Bookmark) Bookmark {
	b.Snapshot, b.SweepAgain = Complete, p.SweepAgain
	return b
}

// SweepRepeated says that the last sweep has been sent once more.
type SweepRepeated struct{}

func (SweepRepeated) applyTo(b Bookmark) Bookmark {
	b.SweepAgain = false
	return b
}

// LogAdvanced says that the change stream has been written up to a position.
type LogAdvanced struct {
	To source.LogPosition
	// AtDocument says that the event there is about a document, so the collection exists.
	AtDocument bool
}

func (p LogAdvanced) applyTo(b Bookmark) Bookmark {
	b.Gone = b.Gone && !p.AtDocument
	return LogReset{b.LogPosition().Advance(p.To)}.applyTo(b)
}

// LogReset puts the change stream at a position, earlier or later.
type LogReset struct{ To source.LogPosition }

func (p LogReset) applyTo(b Bookmark) Bookmark {
	b.ClusterTime, b.Value = clusterTime(p.To.Time), p.To.Token
	return b
}

// QuotingDecided says whether the string ids that read like a class get quotes.
// A decision for quotes after one against them is a clash, which a new snapshot mends.
type QuotingDecided struct {
	Class  raw.Class
	Quoted bool
}

func (p QuotingDecided) applyTo(b Bookmark) Bookmark {
	if p.Quoted {
		b.QuotedIDs = b.QuotedIDs.With(p.Class)
	} else if !b.QuotedIDs.Has(p.Class) {
		b.PlainIDs = b.PlainIDs.With(p.Class)
	}
	return b
}

// TurnTaken sends a scanned stream to the back of the next run's queue.
type TurnTaken struct{ At time.Time }

func (p TurnTaken) applyTo(b Bookmark) Bookmark {
	b.ReadAt = p.At.UnixMilli()
	return b
}

// RenameRefused remembers the masked collection that has taken the stream's name.
type RenameRefused struct{ From string }

func (p RenameRefused) applyTo(b Bookmark) Bookmark {
	b.RenamedFrom = p.From
	return b
}
