package tap

import (
	"slices"

	"tap-mongodb/tap/raw"
)

// Position is how far INCREMENTAL has read the keys of one class. Each class
// has its own, so that one stray id cannot hide the rest.
//
// Keys do not arrive in order. So a position also holds a tally of what was
// emitted in the stretch From..Last, which the next run compares with the server's.
type Position struct {
	Class raw.Class `json:"type"`
	From  raw.Key   `json:"from"`
	Last  raw.Key   `json:"last"`
	Tally
	// Unread holds the replication keys that the bookmark's ranges are to be
	// searched for. It is nil where there are none, and when following _id.
	Unread *raw.Range `json:"unread,omitempty"`
}

// unknownCount marks a position from the Python tap: its stretch is taken as emitted.
const unknownCount = -1

// isOrdered reports whether a stretch of the class can be less than all of it.
func isOrdered(class raw.Class) bool { return slices.Contains(keyClasses, class) }

// keyClasses are those in which a replication key can grow.
var keyClasses = []raw.Class{raw.Number, raw.String, raw.ObjectID, raw.Date, raw.Timestamp}
