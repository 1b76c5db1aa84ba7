package tap

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"tap-mongodb/singer"
	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/streammap"
)

// emitter takes one goroutine's rows through the encoder and the stream maps,
// into RECORD lines or batch files, and hands them to the writer in chunks.
type emitter struct {
	*feed
	encoder *record.Encoder
	sinks   []sink
	toFiles bool

	lines   []byte
	scratch [2][]byte // a record before its map, and after
	records int
	now     time.Time
	endTime time.Time
	end     []byte // of a RECORD line extracted at endTime
}

// sink is one of the streams that the maps make of a collection.
type sink struct {
	*streammap.Output
	mapper *streammap.Mapper // nil if records pass unchanged
	start  []byte
	file   *batch.File
}

func (f *feed) newEmitter(toFiles bool) *emitter {
	e := &emitter{feed: f, encoder: f.format.NewEncoder(f.ids), toFiles: toFiles, now: time.Now()}
	for _, output := range f.outputs {
		mapper := output.NewMapper()
		mapper.RecognizeDecimals(e.encoder.HoldsDecimal)
		e.sinks = append(e.sinks, sink{Output: output, mapper: mapper, start: singer.RecordStart(output.Name)})
	}
	return e
}

func (s *stream) schemaMessages(withFiles bool) (lines []byte) {
	for _, output := range s.outputs {
		schema := output.Schema
		if withFiles {
			schema = batch.WithVersion(schema)
		}
		var bookmarks []string
		if s.method != FullTable && schema.Properties().Get("replication_key") != nil {
			bookmarks = []string{"replication_key"}
		}
		lines = append(lines, singer.SchemaMessage(output.Name, schema, output.Keys, bookmarks)...)
	}
	return lines
}

func (e *emitter) add(row *record.Row) (err error) {
	if only := &e.sinks[0]; len(e.sinks) == 1 && only.mapper == nil && !e.toFiles {
		start := len(e.lines)
		lines, err := e.encoder.Append(append(e.lines, only.start...), row, e.now)
		if err == nil {
			e.endLine(lines, start, row)
		}
		return err
	}

	if e.scratch[0], err = e.encoder.Append(e.scratch[0][:0], row, e.now); err != nil {
		return err
	}
	for i := range e.sinks {
		to, text, kept := &e.sinks[i], e.scratch[0], true
		if to.mapper != nil {
			if text, kept, err = e.applyMap(to, row); err != nil {
				return fmt.Errorf("at _id %s: %w", raw.Describe(row.ID), err)
			}
		}
		switch {
		case !kept:
		case e.toFiles:
			if err := e.addToFile(to, text); err != nil {
				return err
			}
		default:
			e.endLine(append(append(e.lines, to.start...), text...), len(e.lines), row)
		}
	}
	return nil
}

// applyMap maps the record of a row. In a mirror, a changed document that the
// map's filter drops may have a row from before, which is deleted.
func (e *emitter) applyMap(to *sink, row *record.Row) (_ []byte, kept bool, err error) {
	e.scratch[1], kept, err = to.mapper.Append(e.scratch[1][:0], e.scratch[0], row.Deleted())
	isEdit := row.Operation == "update" || row.Operation == "replace"
	if err != nil || kept || !isEdit || keepsEvents(to.Keys) || !e.settings.takes("delete") {
		return e.scratch[1], kept, err
	}
	deleted := asDelete(*row)
	deleted.Event = raw.Without(deleted.Event, "fullDocumentBeforeChange")
	text, err := e.encoder.Append(nil, &deleted, e.now)
	if err != nil {
		return nil, false, err
	}
	return to.mapper.Append(nil, text, true)
}

func (e *emitter) endLine(lines []byte, start int, row *record.Row) {
	extracted := e.now
	if row.Token != "" && e.settings.AddMetadata {
		// SDK targets overwrite _sdc_extracted_at with time_extracted.
		extracted = time.Unix(int64(row.Time), 0)
	}
	if extracted != e.endTime {
		e.end, e.endTime = singer.AppendRecordEnd(e.end[:0], e.bookmark.rowVersion(), extracted), extracted
	}
	e.lines = append(lines, e.end...)
	e.records++
	if size := len(e.lines) - start; size > singer.MaxLineBytes {
		e.log.Warn(fmt.Sprintf("the record for _id %s is a line of %s, more than Meltano relays by default; set elt.buffer_size to at least %d",
			raw.Describe(row.ID), humanize.IBytes(uint64(size)), 2*size+1<<20))
	}
}

func (e *emitter) addToFile(to *sink, text []byte) (err error) {
	if to.file == nil {
		if to.file, err = e.run.files.Create(to.Name, to.Schema, e.bookmark.rowVersion()); err != nil {
			return err
		}
	}
	e.records++
	return to.file.Append(text)
}

// full reports whether it is time to flush.
func (e *emitter) full() bool {
	for i := range e.sinks {
		if file := e.sinks[i].file; file != nil && file.Full() {
			return true
		}
	}
	return len(e.lines) >= e.run.Pace.ChunkBytes
}

// flush writes all that was added, and then records the progress that it completes.
func (e *emitter) flush(ctx context.Context, progress func(*Bookmark)) error {
	size := len(e.lines)
	var files []*batch.File
	for i := range e.sinks {
		if file := e.sinks[i].file; file != nil {
			message, err := file.Finish(ctx)
			if err != nil {
				return err
			}
			e.lines, files, size = append(e.lines, message...), append(files, file), size+file.Size()
		}
	}
	err := e.run.writer.Write(ctx, e.lines, func() {
		progress(e.bookmark)
		e.emitted = e.emitted || e.records > 0
		e.bookmark.QuotedIDs, e.bookmark.PlainIDs = e.ids.Decisions()
		e.replaced.Add(e.encoder.TakeReplacements())
		for _, file := range files {
			file.Announced()
		}
	})
	if err != nil {
		return err
	}
	e.task.Add(e.records, size, len(files))
	for i := range e.sinks {
		e.sinks[i].file = nil
	}
	e.lines, e.records, e.now = e.lines[:0], 0, time.Now()
	return nil
}

// discard drops what was not flushed.
func (e *emitter) discard() {
	for i := range e.sinks {
		if file := e.sinks[i].file; file != nil {
			file.Discard()
		}
	}
}
