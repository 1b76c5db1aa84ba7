package record

import (
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// replacement is a kind of value that JSON or its targets cannot take as it is.
type replacement uint8

const (
	replacedNUL replacement = iota
	replacedUTF8
	farDate
	replacementKinds
)

// Replacements counts the values that were replaced, with the first of each kind.
type Replacements [replacementKinds]struct {
	count int
	first string
}

// Add takes in another count.
func (c *Replacements) Add(other Replacements) {
	for kind := range c {
		if c[kind].count == 0 {
			c[kind].first = other[kind].first
		}
		c[kind].count += other[kind].count
	}
}

// Report returns a sentence for each kind of replacement that was made.
func (c *Replacements) Report() []string {
	var sentences []string
	for kind, what := range [replacementKinds]string{
		replacedNUL:  "U+0000 was written as U+2400 (keep_nul keeps it)",
		replacedUTF8: "invalid UTF-8 was written as U+FFFD",
		farDate:      "a date outside the years 1 to 9999 was clamped",
	} {
		if c[kind].count > 0 {
			sentences = append(sentences, fmt.Sprintf("%s: %d in all, first at %s", what, c[kind].count, c[kind].first))
		}
	}
	return sentences
}

// TakeReplacements returns the counts since the last call.
func (e *Encoder) TakeReplacements() Replacements {
	replaced := e.replaced
	e.replaced = Replacements{}
	return replaced
}

// noteReplacements moves the writers' counts for one row into the total.
func (e *Encoder) noteReplacements(id bson.RawValue, document bson.Raw) error {
	for kind := range replacementKinds {
		count, total := e.json.replaced[kind]+e.plain.replaced[kind], &e.replaced[kind]
		e.json.replaced[kind], e.plain.replaced[kind] = 0, 0
		if count > 0 && total.count == 0 {
			total.first = "_id " + raw.Describe(id)
			if path := e.locate(document, kind); path != nil {
				total.first += fmt.Sprintf(", field %q", strings.Join(path, "."))
			}
		}
		total.count += count
	}
	if far := e.replaced[farDate]; far.count > 0 && e.Values.Dates == DatesStrict {
		return fmt.Errorf("%s.%s has a date outside the years 1 to 9999 at %s; set datetime_conversion to datetime_auto",
			e.Database, e.Collection, far.first)
	}
	return nil
}

// locate finds the first field with a replacement by writing the fields again, which
// spares the hot path from tracking where it is.
func (e *Encoder) locate(document []byte, kind replacement) []string {
	for name, value := range raw.Fields(document) {
		w := jsonWriter{Values: e.plain.Values}
		w.text(nil, name)
		if !raw.Nests(value) {
			w.value(nil, value)
		} else if inner := e.locate(value.Value, kind); inner != nil {
			return append([]string{string(name)}, inner...)
		}
		if w.replaced[kind] > 0 {
			return []string{string(name)}
		}
	}
	return nil
}
