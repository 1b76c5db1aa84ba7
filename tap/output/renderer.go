package output

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/streammap"
	"tap-mongodb/tap/table"
)

// SchemaMessages returns the lines that must come before a stream's rows.
func SchemaMessages(stream *plan.Stream, withFiles bool) (lines []byte) {
	for _, output := range stream.Outputs {
		schema := output.Schema
		if withFiles {
			schema = batch.WithVersion(schema)
		}
		if stream.Settings.Repair && schema.Properties().Get("_sdc_deleted_at") == nil {
			schema = schema.WithProperties(append(schema.Properties(), singer.Member{Name: "_sdc_deleted_at", Value: table.DateTime.Schema()}))
		}
		var bookmarks []string
		if stream.Method != config.FullTable && schema.Properties().Get("replication_key") != nil {
			bookmarks = []string{"replication_key"}
		}
		lines = append(lines, singer.SchemaMessage(output.Name, schema, output.Keys, bookmarks)...)
	}
	return lines
}

// Renderer takes rows through the encoder and the stream maps. It needs only a
// plan: no run, and no server. Each goroutine needs its own.
type Renderer struct {
	// Lines are the RECORD messages of the rows that were added.
	Lines []byte

	stream  *plan.Stream
	version int64
	log     *slog.Logger
	encoder *record.Encoder
	mappers []*streammap.Mapper // one for each output; nil where records pass unchanged
	starts  [][]byte            // of each output's lines

	records          int
	unmapped, mapped []byte
	emptied          []byte
	now, endTime     time.Time
	end              []byte // of a line extracted at endTime
}

// NewRenderer stamps its lines with a version, unless that is 0.
func NewRenderer(stream *plan.Stream, version int64, log *slog.Logger) *Renderer {
	r := &Renderer{stream: stream, version: version, log: log, encoder: stream.Format.NewEncoder(), now: time.Now()}
	for _, output := range stream.Outputs {
		mapper := output.NewMapper()
		mapper.RecognizeDecimals(r.encoder.HoldsDecimal)
		r.mappers, r.starts = append(r.mappers, mapper), append(r.starts, singer.RecordStart(output.Name))
	}
	return r
}

// Add appends a row's lines.
func (r *Renderer) Add(row *record.Row) error {
	if len(r.mappers) == 1 && r.mappers[0] == nil {
		// The usual record is encoded in place.
		lines, err := r.encoder.Append(append(r.Lines, r.starts[0]...), row, r.now)
		if err == nil {
			r.endLine(r.emptyRetired(lines, 0), row)
		}
		return err
	}
	return r.eachRecord(row, func(output int, text []byte) error {
		r.addLine(output, text, row)
		return nil
	})
}

func (r *Renderer) addLine(output int, text []byte, row *record.Row) {
	r.endLine(append(append(r.Lines, r.starts[output]...), text...), row)
}

// emptyRetired adds a null for each of an output's retired columns to the record that ends the text.
func (r *Renderer) emptyRetired(text []byte, output int) []byte {
	nulls := r.stream.Outputs[output].Retired
	if nulls != nil && text[len(text)-2] == '{' {
		nulls = nulls[1:] // it has no column of its own
	}
	return append(append(text[:len(text)-1], nulls...), '}')
}

// eachRecord calls each for the record that a row gives in each output that keeps it.
func (r *Renderer) eachRecord(row *record.Row, each func(output int, text []byte) error) (err error) {
	if r.unmapped, err = r.encoder.Append(r.unmapped[:0], row, r.now); err != nil {
		return err
	}
	for output, mapper := range r.mappers {
		text, kept := r.unmapped, true
		if mapper != nil {
			if text, kept, err = r.applyMap(mapper, row); err != nil {
				return fmt.Errorf("at _id %s: %w", raw.Describe(row.ID), err)
			}
		}
		if kept && r.stream.Outputs[output].Retired != nil {
			r.emptied = r.emptyRetired(append(r.emptied[:0], text...), output)
			text = r.emptied
		}
		if kept {
			if err := each(output, text); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyMap maps the record of a row. In a mirror, an edited document may have a
// row from before. That is deleted if the map's filter now drops the document.
// And it must have the same key, so the key must be one that a delete can give.
func (r *Renderer) applyMap(mapper *streammap.Mapper, row *record.Row) (_ []byte, kept bool, err error) {
	r.mapped, kept, err = mapper.Append(r.mapped[:0], r.unmapped, row.Deleted())
	isEdit := row.Operation == "update" || row.Operation == "replace"
	keepsKey := slices.Equal(mapper.Keys, []string{"object_id"}) && mapper.Copies("object_id")
	if err != nil || (kept && keepsKey) || !isEdit || r.stream.KeepsEvents(mapper.Keys) || !r.stream.Settings.Takes("delete") {
		return r.mapped, kept, err
	}
	deleted := row.AsDelete()
	deleted.Event = raw.Without(deleted.Event, "fullDocumentBeforeChange")
	text, err := r.stream.Format.NewEncoder().Append(nil, &deleted, r.now)
	if err == nil {
		text, _, err = mapper.Append(nil, text, true)
	}
	if kept {
		text = r.mapped
	}
	return text, true, err
}

// endLine takes the lines so far with the start of one more.
func (r *Renderer) endLine(lines []byte, row *record.Row) {
	extracted := r.now
	if row.Token != "" && r.stream.Settings.AddMetadata {
		// SDK targets overwrite _sdc_extracted_at with time_extracted.
		extracted = time.Unix(int64(row.Time), 0)
	}
	if extracted != r.endTime {
		r.end, r.endTime = singer.AppendRecordEnd(r.end[:0], r.version, extracted), extracted
	}
	if size := len(lines) + len(r.end) - len(r.Lines); size > singer.MaxLineBytes {
		r.log.Warn(fmt.Sprintf("the record for _id %s is a line of %s, more than Meltano relays by default; set elt.buffer_size to at least %d",
			raw.Describe(row.ID), humanize.IBytes(uint64(size)), 2*size+1<<20))
	}
	r.Lines, r.records = append(lines, r.end...), r.records+1
}
