package record

import (
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Changes counts the values that were replaced, with the first of each kind.
type Changes [changeKinds]struct {
	count int
	first string
}

// Add takes in another count.
func (c *Changes) Add(other Changes) {
	for kind := range c {
		if c[kind].count == 0 {
			c[kind].first = other[kind].first
		}
		c[kind].count += other[kind].count
	}
}

// Report returns a sentence for each kind of change that was made.
func (c *Changes) Report() []string {
	var sentences []string
	for kind, what := range [changeKinds]string{
		ReplacedNUL:  "U+0000 was written as U+2400 (keep_nul keeps it)",
		ReplacedUTF8: "invalid UTF-8 was written as U+FFFD",
		FarDate:      "a date outside the years 1 to 9999 was clamped",
	} {
		if c[kind].count > 0 {
			sentences = append(sentences, fmt.Sprintf("%s: %d in all, first at %s", what, c[kind].count, c[kind].first))
		}
	}
	return sentences
}

// TakeChanges returns the changes since the last call.
func (e *Encoder) TakeChanges() Changes {
	changes := e.changes
	e.changes = Changes{}
	return changes
}

// noteChanges moves the writers' counts for one row into the total.
func (e *Encoder) noteChanges(id bson.RawValue, document bson.Raw) error {
	for kind := range changeKinds {
		count, total := e.json.changes[kind]+e.plain.changes[kind], &e.changes[kind]
		e.json.changes[kind], e.plain.changes[kind] = 0, 0
		if count > 0 && total.count == 0 {
			total.first = "_id " + Describe(id)
			if path := e.locate(document, kind); path != nil {
				total.first += fmt.Sprintf(", field %q", strings.Join(path, "."))
			}
		}
		total.count += count
	}
	if far := e.changes[FarDate]; far.count > 0 && e.Values.Dates == DatesStrict {
		return fmt.Errorf("%s.%s has a date outside the years 1 to 9999 at %s; set datetime_conversion to datetime_auto",
			e.Database, e.Collection, far.first)
	}
	return nil
}

// locate finds the first field with a change by writing the fields again, which
// spares the hot path from tracking where it is.
func (e *Encoder) locate(document []byte, kind Change) []string {
	for name, value := range raw.Fields(document) {
		w := jsonWriter{Values: e.plain.Values}
		w.text(nil, name)
		if value.Type != bson.TypeEmbeddedDocument && value.Type != bson.TypeArray {
			w.value(nil, value)
		} else if inner := e.locate(value.Value, kind); inner != nil {
			return append([]string{string(name)}, inner...)
		}
		if w.changes[kind] > 0 {
			return []string{string(name)}
		}
	}
	return nil
}
