package changes

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

var errNoImage = errors.New("it has no pre- or post-image: the collection kept none then, or they have expired. " +
	"Enable changeStreamPreAndPostImages, and get past it with one run under full_document: lookup, without document_before")

// resolver turns events into rows, asking the server for what an event does not say.
type resolver struct {
	stream  *plan.Stream
	lookups lookups
	// wanted are the ids still to look up, and found the documents not yet used,
	// both in the order of the events.
	wanted []bson.RawValue
	found  []bson.Raw
	// unmatched holds the images in events that do not match the filter.
	unmatched map[*bson.Raw]bool
}

func newResolver(ctx context.Context, stream *plan.Stream, lookups lookups, events []*source.Event) (*resolver, error) {
	r := &resolver{stream: stream, lookups: lookups}
	var images []*bson.Raw
	var documents []bson.Raw
	for _, event := range events {
		if needsLookup(stream, event) && event.Present == nil {
			r.wanted = append(r.wanted, event.ID)
		}
		if stream.Filtered() && event.Document != nil && keepsImages(stream) {
			images, documents = append(images, &event.Document), append(documents, event.Document)
		}
		if stream.Filtered() && event.Before != nil {
			images, documents = append(images, &event.Before), append(documents, event.Before)
		}
	}
	matches, err := r.lookups.reader.Matching(ctx, documents)
	r.unmatched = map[*bson.Raw]bool{}
	for i, matched := range matches {
		r.unmatched[images[i]] = !matched
	}
	return r, err
}

// keepsImages reports whether a row must hold its event's own document, not a later one.
func keepsImages(s *plan.Stream) bool { return s.Audit || s.Settings.FullDocument == "post_image" }

func needsLookup(s *plan.Stream, event *source.Event) bool {
	switch {
	case event.Key == nil:
		return false
	case !s.Audit && event.HasShardKey():
		// A delete may be half of a move, and an insert may repeat another shard's _id.
		return true
	case event.Operation == "delete":
		return false
	case event.Document == nil:
		return s.Settings.FullDocument == "lookup" || s.Filtered()
	}
	return s.Filtered() && !keepsImages(s)
}

// row returns an event's row, or false if the target is better without it.
func (r *resolver) row(ctx context.Context, event *source.Event) (row record.Row, wanted bool, err error) {
	row = record.Row{
		ID: event.ID, Document: event.Document, Time: event.Position.Time.T,
		Token: event.Position.Token, Operation: event.Operation, Event: event.Raw,
	}
	if event.Key == nil {
		return row, true, nil
	}
	if err := r.check(event); err != nil {
		return row, false, err
	}
	if r.unmatched[&event.Before] {
		row.Event = raw.Without(row.Event, "fullDocumentBeforeChange")
	}

	outside := r.unmatched[&event.Document]
	if needsLookup(r.stream, event) {
		present, err := r.present(ctx, event)
		if err == nil && present != nil {
			err = r.usePresent(ctx, &row, event, present)
		}
		if err != nil {
			return row, false, err
		}
		outside = outside || (present == nil && r.stream.Filtered() && (event.Document == nil || !keepsImages(r.stream)))
	}

	switch {
	case outside && event.Operation == "insert":
		return row, false, nil
	case outside:
		return row.AsDelete(), r.stream.Settings.Takes("delete"), nil
	case row.Deleted():
		row.Document = record.IDDocument(event.ID)
		return row, r.stream.Settings.Takes("delete"), nil
	}
	// An update whose document is gone empties the row, which only a delete would explain.
	return row, row.Document != nil || r.stream.Audit || r.stream.Settings.Takes("delete"), nil
}

func (r *resolver) check(event *source.Event) error {
	if (r.stream.Settings.FullDocument == "post_image" && event.Operation == "update" && event.Document == nil) ||
		(event.Before == nil && event.Operation != "insert" && r.stream.Settings.WantsField("document_before")) {
		return errNoImage
	}
	if r.stream.Format.Mask != nil {
		for name := range raw.Fields(event.Key) {
			if string(name) != "_id" && r.stream.Format.Mask.Hides(string(name)) {
				return fmt.Errorf("the shard key %s is excluded, deselected or hashed, but resume tokens hold its values; "+
					"keep the field, or use another replication method", name)
			}
		}
	}
	return nil
}

// usePresent puts the document as it is now into the row, where that is called for.
func (r *resolver) usePresent(ctx context.Context, row *record.Row, event *source.Event, present bson.Raw) (err error) {
	if row.Deleted() {
		row.Operation = "update" // it has moved to another shard, or is back
	}
	switch {
	case r.stream.Settings.FullDocument == "none":
	case event.Document != nil && (keepsImages(r.stream) || r.stream.Settings.Stages != nil):
	case r.stream.Settings.Stages != nil:
		row.Document, err = r.lookups.reader.Reshape(ctx, event, r.stream.Settings.Stages)
	default:
		row.Document = present
	}
	return err
}

// present returns the document as it is now, for the next event that needs it.
func (r *resolver) present(ctx context.Context, event *source.Event) (document bson.Raw, err error) {
	if event.Present != nil {
		return *event.Present, nil
	}
	if len(r.found) == 0 {
		if r.found, _, err = r.lookups.fetch(ctx, r.wanted, maxLookupBytes); err != nil {
			return nil, err
		}
		r.wanted = r.wanted[len(r.found):]
	}
	document, r.found = r.found[0], r.found[1:]
	return document, nil
}
