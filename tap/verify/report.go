package verify

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"tap-mongodb/tap/config"
)

// shownKeys is how many keys a report gives of each sort of difference.
const shownKeys = 10

// Status is what a comparison has found.
type Status string

// A table that is StatusNotCompared is not meant to equal its collection.
const (
	StatusEqual       Status = "equal"
	StatusDiffers     Status = "differs"
	StatusNotCompared Status = "not compared"
	StatusFailed      Status = "failed"
)

// Table is the result of one comparison. It holds keys and names, but no other values.
type Table struct {
	Stream string        `json:"stream"`
	Name   string        `json:"table"`
	Method config.Method `json:"method"`
	Status Status        `json:"status"`
	// Reason says why it was not compared, or has failed.
	Reason string `json:"reason,omitempty"`
	// Rows counts the live ones, and OnTheirWay those that differ but have changed since the bookmark.
	Rows       int64 `json:"rows"`
	OnTheirWay int64 `json:"on_their_way"`

	Missing   Rows     `json:"missing"`
	Extra     Rows     `json:"extra"`
	Different Rows     `json:"different"`
	Notes     []string `json:"notes"`
}

// Rows are those that are wrong in one way.
type Rows struct {
	Count int64 `json:"count"`
	// Keys are the first ones, as text sorts.
	Keys []json.RawMessage `json:"keys,omitempty"`
	// Columns are those that differ in any of them.
	Columns []string `json:"columns,omitempty"`
	// Meaning tells, for INCREMENTAL, what that method never sees from what it has lost.
	Meaning string `json:"meaning,omitempty"`
}

func (t *Table) note(text string) { t.Notes = append(t.Notes, text) }

var incrementalMeanings = map[Fault]string{
	Missing: "lost inserts", Extra: "deletes, which INCREMENTAL never sees", Different: "edits that INCREMENTAL does not see, or changes to the table",
}

func (t *Table) add(d Difference, columns []column) {
	rows := map[Fault]*Rows{Missing: &t.Missing, Extra: &t.Extra, Different: &t.Different, Repeated: &t.Extra}[d.Fault]
	if rows.Count++; t.Method == config.Incremental && d.Fault != Repeated {
		rows.Meaning = incrementalMeanings[d.Fault]
	}
	key := json.RawMessage(d.Key)
	if len(rows.Keys) == shownKeys && key[0] == '"' && string(key) > string(rows.Keys[shownKeys-1]) {
		key = nil
	} else if !json.Valid(key) {
		key = fmt.Appendf(nil, "[%s]", key)
	}
	if key != nil {
		at, _ := slices.BinarySearchFunc(rows.Keys, key, slices.Compare)
		rows.Keys = slices.Insert(rows.Keys, at, slices.Clone(key))[:min(len(rows.Keys)+1, shownKeys)]
	}
	for i, differs := range d.columns {
		if differs == 0 {
			continue
		}
		if at, known := slices.BinarySearch(rows.Columns, columns[i].name); !known {
			rows.Columns = slices.Insert(rows.Columns, at, columns[i].name)
		}
	}
}

// Report is the result of --verify.
type Report struct {
	Equal  bool     `json:"equal"`
	Tables []*Table `json:"tables"`
}

// NewReport returns one, and an error unless some table was compared and all such are equal.
func NewReport(tables []*Table) (Report, error) {
	counts := map[Status]int{}
	for _, t := range tables {
		counts[t.Status]++
	}
	r := Report{Tables: append([]*Table{}, tables...)}
	switch {
	case counts[StatusFailed] > 0:
		first := tables[slices.IndexFunc(tables, func(t *Table) bool { return t.Status == StatusFailed })]
		return r, fmt.Errorf("%d of %d tables could not be verified, first %s: %s", counts[StatusFailed], len(tables), first.Name, first.Reason)
	case counts[StatusDiffers] > 0:
		return r, fmt.Errorf("%d of %d tables differ from the source; a run with repair: true mends them", counts[StatusDiffers], len(tables))
	case counts[StatusEqual] == 0:
		return r, fmt.Errorf("none of the %d selected tables can be compared", len(tables))
	}
	r.Equal = true
	return r, nil
}

// WriteText writes a line for each table, and then one for each thing that is wrong with it.
func (r Report) WriteText(out io.Writer) error {
	var text strings.Builder
	for _, t := range r.Tables {
		summary := t.Reason
		if summary == "" {
			summary = humanize.Comma(t.Rows) + " live rows"
		}
		if t.OnTheirWay > 0 {
			summary += fmt.Sprintf("; %s changes are on their way", humanize.Comma(t.OnTheirWay))
		}
		fmt.Fprintf(&text, "%-12s  %s: %s\n", t.Status, t.Name, summary)
		for _, line := range append(t.Differences(), t.Notes...) {
			fmt.Fprintf(&text, "%14s%s\n", "", line)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// Differences returns a sentence for each sort that the table has.
func (t *Table) Differences() (lines []string) {
	for i, rows := range []Rows{t.Missing, t.Extra, t.Different} {
		if rows.Count == 0 {
			continue
		}
		line := humanize.Comma(rows.Count) + " " + []string{"missing", "extra", "different"}[i]
		if rows.Columns != nil {
			line += " in " + strings.Join(rows.Columns, ", ")
		}
		if rows.Meaning != "" {
			line += " (" + rows.Meaning + ")"
		}
		var keys []string
		for _, key := range rows.Keys {
			keys = append(keys, string(key))
		}
		if rows.Count > shownKeys {
			keys = append(keys, "…")
		}
		lines = append(lines, line+": "+strings.Join(keys, ", "))
	}
	return lines
}
