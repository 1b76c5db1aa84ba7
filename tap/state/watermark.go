package state

import (
	"encoding/json"

	"tap-mongodb/tap/raw"
)

// Watermark is how far INCREMENTAL has read the keys of one class. Each class
// has its own, so that one stray id cannot hide the rest.
//
// Keys do not arrive in order. So a watermark also holds a checksum of what was
// emitted in the window From..Last, which the next run compares with the server's.
type Watermark struct {
	Class raw.Class `json:"type"`
	From  raw.Key   `json:"from"`
	Last  raw.Key   `json:"last"`
	Checksum
	// BeforeSplit is set in a part, whose own checksum then starts from nothing.
	BeforeSplit Checksum `json:"before_split,omitzero"`
	// Assumed says that there is no checksum yet, and the window is taken as
	// emitted. So it is with the Python tap's bookmarks, and with edited ones.
	Assumed bool `json:"assumed,omitempty"`
	// Unread holds the replication keys that the bookmark's ranges are to be
	// searched for. It is nil where there are none, and when following _id.
	Unread *raw.Range `json:"unread,omitempty"`
	// Unchanged are the buckets whose documents, up to a key, the scan need not emit again.
	Unchanged        BucketSet `json:"unchanged,omitempty,string"`
	UnchangedThrough raw.Key   `json:"unchanged_through,omitzero"`
}

// fewestForBuckets is the size of a window below which reading it whole costs less than keeping its buckets.
const fewestForBuckets = 200

// MarshalJSON implements json.Marshaler.
func (w Watermark) MarshalJSON() ([]byte, error) {
	type plain Watermark
	if w.Count < fewestForBuckets {
		w.Buckets = Buckets{}
	}
	return json.Marshal(plain(w))
}

// WatermarkOf returns the watermark of a class, or false if there is none.
func WatermarkOf(watermarks []Watermark, class raw.Class) (Watermark, bool) {
	for _, watermark := range watermarks {
		if watermark.Class == class {
			return watermark, true
		}
	}
	return Watermark{}, false
}

// Census counts the documents that lie behind the windows, out of sight of their checksums.
type Census struct {
	Taken bool `json:"taken"`
	// Estimate is the server's quick count of all documents, as of the last run.
	Estimate int64 `json:"estimate"`
	// Older is the number of _ids up to the start of their class's window.
	Older int64 `json:"older"`
	// Error is by how much the quick count is too high, as after an unclean shutdown.
	Error int64 `json:"error"`
}
