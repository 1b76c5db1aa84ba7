package tap

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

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
		// Another tap's rows have no version, and must not be swept.
		b.SweepAgain = b.SweepAgain && position.Time == bson.Timestamp(b.ClusterTime)
		b.setLogPosition(position)
		return err
	}
	parts := scanKey.FindStringSubmatch(value)
	if parts == nil {
		return errors.New("its replication_key_value is not like 2024-01-31T12:00:00+00:00|<ObjectId>")
	}
	moment, err := singer.ParseTime(parts[1])
	last := raw.ObjectIDAt(moment.Unix())
	if id, notThere := bson.ObjectIDFromHex(parts[2]); notThere == nil {
		last = raw.KeyFor(id)
	}
	b.Positions = slices.DeleteFunc(b.Positions, func(p Position) bool { return p.Class == raw.ObjectID })
	b.Positions = append(b.Positions, Position{Class: raw.ObjectID, From: raw.ObjectID.Floor(), Last: last, Tally: Tally{Count: unknownCount}})
	b.Value, b.SweepAgain, b.Census = b.highestObjectID(), false, Census{}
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

// peekBookmarks reads what it can of every bookmark, selected or not. A selected stream's is checked in full later.
func peekBookmarks(state *singer.State) map[string]*Bookmark {
	bookmarks := map[string]*Bookmark{}
	for id, text := range state.Incoming() {
		b := &Bookmark{}
		if json.Unmarshal(text, b) != nil || (b.Format == 0 && b.Value == "") {
			continue
		}
		if b.Format == 0 {
			b.Stream = id // as the Python tap emits it
		}
		bookmarks[id] = b
	}
	return bookmarks
}
