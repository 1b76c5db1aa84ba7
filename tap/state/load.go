package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer/spelling"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

var validate = sync.OnceValue(singer.Schema(schemas.State).Validator)

var errUnknownKey = errors.New("its resume token is from meltanolabs-tap-mongodb, whose state does not say how the table is keyed. " +
	"Set log_based_key to the table's primary key: replication_key (a row for each event; before 0.5) " +
	"or object_id (a row for each document; since 0.5)")

// load reads a stream's bookmark, and converts one of the Python tap or of an
// earlier format. It returns nil for one that holds no progress.
func load(text []byte, stream *plan.Stream) (*Bookmark, error) {
	switch written := gjson.GetBytes(text, "format"); {
	case text == nil:
		return nil, nil
	case written.Type == gjson.Null && !gjson.GetBytes(text, "snapshot").Exists():
		return fromPython(text, stream)
	case written.Type == gjson.Number && written.Int() > format:
		return nil, fmt.Errorf("it has format %d, from a newer release of this tap; upgrade the tap", written.Int())
	}
	b, err := Parse(text)
	if err == nil && b.InPart { // the state has lost the key that makes it a part
		b, err = Join(map[int]Bookmark{0: b})
	}
	if err != nil {
		return nil, err
	}
	if b.Format == 1 {
		b.upgrade(stream)
	}
	// The value may have been edited, or moved on by the Python tap.
	if b.Value != "" && (b.Method == config.LogBased || (len(b.Ranges) == 0 && b.Value != b.highestObjectID())) {
		return &b, b.takeValue(b.Value)
	}
	return &b, nil
}

// Parse reads one of this tap's own bookmarks as it is.
func Parse(text []byte) (Bookmark, error) {
	b := Bookmark{Rescans: []Rescan{}}
	if text == nil {
		return b, errors.New("it is missing")
	}
	if err := validate()(text); err != nil {
		return b, err
	}
	if err := singer.DecodeJSON(text, &b); err != nil {
		return b, err
	}
	return b, b.check()
}

// IsOfPart reports whether a bookmark is one that a split has shared.
func IsOfPart(text []byte) bool { return gjson.GetBytes(text, "in_part").Bool() }

// HasShare reports whether a part has any of a bookmark's ranges to read.
func HasShare(text []byte) bool { return IsOfPart(text) && gjson.GetBytes(text, "ranges.0").Exists() }

func (b Bookmark) check() error {
	for _, watermark := range b.Watermarks {
		if watermark.From.Class() != watermark.Class || watermark.Last.Class() != watermark.Class {
			return fmt.Errorf("its %s position holds a value of another type", watermark.Class)
		}
	}
	if b.Rescanning && (len(b.Rescans) == 0 || (len(b.Ranges) == 0 && !b.InPart)) {
		return errors.New("it is rescanning, with nothing to rescan")
	}
	ends := map[RangeID]bool{}
	for _, ids := range b.Ranges {
		if ends[IDOf(ids)] {
			return errors.New("two of its ranges have the same end")
		}
		ends[IDOf(ids)] = true
	}
	return nil
}

// upgrade takes the settings that an older bookmark does not record to be the present ones.
func (b *Bookmark) upgrade(stream *plan.Stream) {
	b.Format, b.Rendering = format, stream.Digests.Rendering
	for i, watermark := range b.Watermarks {
		if watermark.Count < 0 {
			b.Watermarks[i].Count, b.Watermarks[i].Assumed = 0, true
		}
	}
}

var pythonKeys = []string{"replication_key", "replication_key_value", "replication_key_signpost", "starting_replication_value", "progress_markers"}

func fromPython(text []byte, stream *plan.Stream) (*Bookmark, error) {
	var saved struct {
		Value string `json:"replication_key_value"`
	}
	if err := singer.DecodeJSON(text, &saved); err != nil {
		return nil, err
	}
	value := saved.Value
	if value == "" {
		for _, name := range singer.Members(text).Names() {
			if !slices.Contains(pythonKeys, name) {
				return nil, fmt.Errorf("it has %q but no replication_key_value, so it is neither this tap's nor meltanolabs-tap-mongodb's", name)
			}
		}
		return nil, nil
	}
	b, settings := blank(config.Incremental), stream.Settings
	if !scanKey.MatchString(value) {
		b.Method, b.Audit = config.LogBased, settings.LogBasedKey == "replication_key"
	}
	b.Snapshot, b.Stream, b.Database, b.Collection = Complete, stream.ID, stream.Collection.Database, stream.Collection.Name
	b.upgrade(stream)
	// Under any of these settings, which the Python tap lacks, its rows do not fit.
	if stream.KeyPath == nil && stream.Format.Mask == nil && !stream.Filtered() && settings.JSONMode == "plain" && !settings.InferSchema {
		b.Contents = stream.Digests.Contents
	}
	err := b.takeValue(value)
	if err == nil && b.Method == config.LogBased && !stream.Audit && settings.LogBasedKey == "" {
		err = errUnknownKey
	}
	return &b, err
}

// scanKey matches a replication key of a scanned ObjectId, or a date alone.
var scanKey = regexp.MustCompile(`^(\d{4}-\d\d-\d\d[^|]*)(?:\|([0-9a-f]{24}))?$`)

// takeValue makes replication_key_value the place to resume from. If another
// tap has moved it, that tap's rows have no version, and must not be swept.
func (b *Bookmark) takeValue(value string) error {
	if b.Method == config.LogBased {
		position, err := source.ParseToken(value)
		if position.Opaque() {
			position.Time = b.LogPosition().Time
		}
		b.SweepAgain = b.SweepAgain && position.Time == b.LogPosition().Time
		*b = Apply(*b, LogReset{position})
		return err
	}
	parts := scanKey.FindStringSubmatch(value)
	if parts == nil {
		return errors.New("its replication_key_value is not like 2024-01-31T12:00:00+00:00|<ObjectId>")
	}
	moment, err := spelling.ParseTime(parts[1])
	last := raw.ObjectIDAt(moment.Unix())
	if id, notThere := bson.ObjectIDFromHex(parts[2]); notThere == nil {
		last = raw.KeyFor(id)
	}
	b.Watermarks = slices.DeleteFunc(b.Watermarks, func(w Watermark) bool { return w.Class == raw.ObjectID })
	b.Watermarks = append(b.Watermarks, Watermark{Class: raw.ObjectID, From: raw.ObjectID.Floor(), Last: last, Assumed: true})
	b.Value, b.SweepAgain, b.Census = b.highestObjectID(), false, Census{}
	return err
}

// Histories reads what planning needs from every bookmark, selected or not. It
// passes over a damaged one, which Resume reports if its stream is selected.
func Histories(bookmarks map[string]json.RawMessage) plan.Histories {
	histories := plan.Histories{}
	for id, text := range bookmarks {
		var b Bookmark
		if json.Unmarshal(text, &b) != nil || (b.Stream == "" && b.Value == "") {
			continue
		}
		seesDrops := b.Method == config.LogBased || (b.Method == config.FullTable && b.Swept)
		history := plan.History{
			Name:       cmp.Or(b.Stream, id), // the Python tap emits a stream under its id
			Collection: source.Collection{Database: b.Database, Name: b.Collection, UUID: b.UUID},
			Method:     b.Method, Audit: b.Audit, Contents: b.Contents, Table: b.Table, WasRead: b.Snapshot != FirstDue,
			Complete:  b.Snapshot == Complete || b.Format == 0, // the Python tap has no snapshots
			NeedsDrop: seesDrops && (!b.Gone || b.Snapshot != Complete || b.SweepAgain),
			Position:  b.LogPosition(),
		}
		if at := max(b.ReadAt, 1000*int64(b.ClusterTime.T)); at > 0 {
			history.At = time.UnixMilli(at)
		}
		histories[id] = history
	}
	return histories
}
