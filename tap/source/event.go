package source

import (
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Event is a change event. Its byte slices point into Raw.
type Event struct {
	Raw       bson.Raw
	Position  LogPosition
	Operation string
	// Collection is empty for an event about the whole database. RenamedTo is
	// set for a rename within the database.
	Database, Collection, RenamedTo string

	// Key is the _id and the shard key. It is nil for an event about no document.
	Key              bson.Raw
	ID               bson.RawValue
	Document, Before bson.Raw
	// Present points to the document as a lookup found it, nil if it was gone.
	Present *bson.Raw
}

// HasShardKey reports whether the collection is sharded on more than _id.
func (e *Event) HasShardKey() bool {
	for name := range raw.Fields(e.Key) {
		if string(name) != "_id" {
			return true
		}
	}
	return false
}

var errIncompleteEvent = fmt.Errorf("%w (its events lack a token, an operationType or a clusterTime); use INCREMENTAL or FULL_TABLE", ErrNoChangeStreams)

// names holds one copy of each name that the events of a batch repeat.
type names map[string]string

func (n names) of(bytes []byte) string {
	name, known := n[string(bytes)]
	if !known {
		name = string(bytes)
		n[name] = name
	}
	return name
}

func parseEvent(document bson.Raw, known names) (Event, error) {
	event := Event{Raw: document}
	var to bson.Raw
	for name, value := range raw.Fields(document) {
		inner, _ := value.DocumentOK()
		switch string(name) {
		case "_id":
			event.Position.Token = string(text(raw.Field(inner, "_data")))
		case "operationType":
			event.Operation = known.of(text(value))
		case "clusterTime":
			event.Position.Time = timestamp(value)
		case "ns":
			event.Database, event.Collection = known.of(text(raw.Field(inner, "db"))), known.of(text(raw.Field(inner, "coll")))
		case "to":
			to = inner
		case "documentKey":
			event.Key, event.ID = inner, raw.Field(inner, "_id")
		case "fullDocument":
			event.Document = inner
		case "fullDocumentBeforeChange":
			event.Before = inner
		}
	}
	if to != nil && string(text(raw.Field(to, "db"))) == event.Database {
		event.RenamedTo = string(text(raw.Field(to, "coll")))
	}
	if len(event.Position.Token) < versionEnd || event.Operation == "" || event.Position.Time.IsZero() {
		return event, errIncompleteEvent
	}
	return event, nil
}

func text(value bson.RawValue) []byte {
	if value.Type == bson.TypeString {
		return raw.Text(value.Value)
	}
	return nil
}
