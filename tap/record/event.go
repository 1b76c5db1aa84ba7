package record

import (
	"bytes"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// eventColumn appends the column of this name from event_fields. The event is already masked.
func (e *Encoder) eventColumn(dst []byte, name string, event bson.Raw) []byte {
	switch name {
	case "document_key":
		return e.object(dst, raw.Document(event, "documentKey"))
	case "update_description":
		return e.object(dst, raw.Document(event, "updateDescription"))
	case "document_before":
		return e.object(dst, raw.Document(event, "fullDocumentBeforeChange"))
	case "raw_event":
		return e.object(dst, event)
	case "wall_time":
		if milliseconds, ok := raw.Field(event, "wallTime").DateTimeOK(); ok {
			return appendDate(dst, milliseconds)
		}
	case "rename_to":
		if to := raw.Document(event, "to"); to != nil {
			dst = e.plain.value(append(dst, `{"database":`...), raw.Field(to, "db"))
			return append(e.plain.value(append(dst, `,"collection":`...), raw.Field(to, "coll")), '}')
		}
	case "transaction":
		session, number := raw.Field(raw.Document(event, "lsid"), "id"), raw.Field(event, "txnNumber")
		if !session.IsZero() && !number.IsZero() {
			dst = e.plain.value(append(dst, `{"session":`...), session)
			return append(e.plain.value(append(dst, `,"number":`...), number), '}')
		}
	}
	return append(dst, "null"...)
}

// event returns a copy of a change event in which every part that can hold a
// document's values is masked.
func (w *masker) event(event bson.Raw) bson.Raw {
	if w.Mask == nil || event == nil {
		return event
	}
	return raw.Rewrite(event, func(name string, value bson.RawValue) []byte {
		switch {
		case value.Type != bson.TypeEmbeddedDocument:
		case name == "fullDocument", name == "fullDocumentBeforeChange", name == "documentKey":
			return w.apply(value.Value)
		case name == "updateDescription":
			isIndex := indexesOf(value.Value)
			return raw.Rewrite(value.Value, func(name string, part bson.RawValue) []byte { return w.updatePart(name, part, isIndex) })
		}
		return value.Value
	})
}

// indexesOf tells an update's array indexes from its numeric keys. A server
// that gives disambiguatedPaths lists there each path with such a key. With
// any other server, no number is surely an index.
func indexesOf(description bson.Raw) indexTest {
	ambiguous := raw.Document(description, "disambiguatedPaths")
	if ambiguous == nil {
		return nil
	}
	return func(path []byte, position int) bool {
		parts := raw.Field(ambiguous, string(path))
		for _, part := range raw.Fields(parts.Value) {
			if part.Type == bson.TypeString {
				position -= bytes.Count(raw.Text(part.Value), []byte("."))
			}
			if position--; position < 0 {
				return part.IsNumber()
			}
		}
		return parts.IsZero()
	}
}

// updatePart masks one part of an update description. Paths below a hidden
// field go too, since the keys of a map are data.
func (w *masker) updatePart(name string, part bson.RawValue, isIndex indexTest) []byte {
	if name == "updatedFields" && part.Type == bson.TypeEmbeddedDocument {
		return w.container(nil, part.Value, w.topOfPaths(isIndex), false)
	}
	if part.Type != bson.TypeArray {
		return nil
	}
	return raw.Rewrite(part.Value, func(_ string, item bson.RawValue) []byte {
		path := item
		if truncated, ok := item.DocumentOK(); ok {
			path = raw.Field(truncated, "field")
		}
		if path.Type != bson.TypeString || w.step(w.topOfPaths(isIndex), raw.Text(path.Value), false).dropped() {
			return nil
		}
		return item.Value
	})
}
