package output

import (
	"context"
	"time"

	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/state"
)

// A document over largeDocument bytes takes some of a run's largeRoom until it is flushed.
const (
	largeDocument = 4 << 20
	largeRoom     = 2
)

// Buffer collects one goroutine's rows of one snapshot, or of one batch of
// events, until they are flushed. Discard must follow.
type Buffer struct {
	stream   *Stream
	ids      IDClasses
	renderer *Renderer
	held     int64         // of the target's room for large documents
	divert   RecordFunc    // nil unless the target diverts
	only     int           // the one output that gets the rows, or -1
	files    []*batch.File // one for each output; nil if the rows become RECORDs
}

// NewBuffer returns a buffer whose rows go to batch files if mayUseFiles, and the run has any.
func (s *Stream) NewBuffer(ids IDClasses, mayUseFiles bool) *Buffer {
	b := &Buffer{stream: s, ids: ids, only: -1, renderer: NewRenderer(s.Plan, s.Bookmark().RowVersion(), s.Log)}
	if s.target.Divert != nil {
		b.divert = s.target.Divert()
	}
	if mayUseFiles && s.target.Files != nil {
		b.files = make([]*batch.File, len(s.Plan.Outputs))
	}
	return b
}

// UsesFiles reports whether the rows go to batch files.
func (b *Buffer) UsesFiles() bool { return b.files != nil }

// Add takes a row.
func (b *Buffer) Add(ctx context.Context, row *record.Row) error {
	if err := b.stream.quote(ctx, row, b.ids); err != nil {
		return err
	}
	if len(row.Document) > largeDocument && b.held == 0 {
		if err := b.waitForRoom(ctx); err != nil {
			return err
		}
	}
	if b.divert == nil && b.only < 0 && !b.UsesFiles() {
		return b.renderer.Add(row)
	}
	return b.renderer.eachRecord(row, func(output int, text []byte) error {
		switch {
		case b.divert != nil:
			b.renderer.records++
			return b.divert(row, output, text)
		case b.only < 0 || b.only == output:
			return b.AddRecord(output, text)
		}
		return nil
	})
}

// waitForRoom bounds the large documents that all of a run's streams render at
// once. Each takes its size again as JSON, and several times that through a map or into columns.
func (b *Buffer) waitForRoom(ctx context.Context) error {
	weight, settings := int64(1), b.stream.Plan.Settings
	if b.renderer.mappers[0] != nil || len(b.renderer.mappers) > 1 || (b.UsesFiles() && settings.Batch.Encoding.Format != "jsonl") {
		weight = largeRoom
	}
	if b.stream.target.room().Acquire(ctx, weight) != nil {
		return context.Cause(ctx)
	}
	b.held = weight
	return nil
}

// leaveRoom lets go of the buffers that a large document has grown.
func (b *Buffer) leaveRoom() {
	if b.held > 0 {
		b.renderer = NewRenderer(b.stream.Plan, b.renderer.version, b.stream.Log)
		b.stream.target.room().Release(b.held)
		b.held = 0
	}
}

// Only has the rows that are added go to just one of the stream's outputs.
func (b *Buffer) Only(output int) *Buffer {
	b.only = output
	return b
}

// AddRecord takes a record that is made already.
func (b *Buffer) AddRecord(output int, text []byte) error {
	if b.UsesFiles() {
		return b.addToFile(output, text)
	}
	b.renderer.addLine(output, text, &record.Row{})
	return nil
}

func (b *Buffer) addToFile(output int, text []byte) (err error) {
	if b.files[output] == nil {
		to := b.stream.Plan.Outputs[output]
		if b.files[output], err = b.stream.target.Files.Create(to.Name, to.Schema, b.renderer.version); err != nil {
			return err
		}
	}
	b.renderer.records++
	return b.files[output].Append(text)
}

// Full reports whether it is time to flush.
func (b *Buffer) Full() bool {
	for _, file := range b.files {
		if file != nil && file.Full() {
			return true
		}
	}
	return b.held > 0 || len(b.renderer.Lines) >= b.stream.target.ChunkBytes
}

// Flush writes all that was added, and then records the progress that it completes.
func (b *Buffer) Flush(ctx context.Context, progress ...state.Progress) error {
	s, r := b.stream, b.renderer
	size := len(r.Lines)
	if b.held > 0 {
		r.unmapped, r.mapped, r.emptied = nil, nil, nil // finishing a file needs their room
	}
	var finished []*batch.File
	for _, file := range b.files {
		if file != nil {
			message, err := file.Finish(ctx)
			if err != nil {
				return err
			}
			r.Lines, finished, size = append(r.Lines, message...), append(finished, file), size+file.Size()
		}
	}
	overflowed := r.encoder.TakeOverflowed()
	err := s.target.Writer.Write(ctx, r.Lines, func() {
		s.apply(append(progress, state.Overflowed{Sightings: overflowed.Sightings, IDs: overflowed.IDs})...)
		for _, file := range finished {
			file.Announced()
		}
	})
	if err != nil {
		return err
	}
	s.mutex.Lock()
	s.replaced.Add(r.encoder.TakeReplacements())
	s.emitted, s.overflowed = s.emitted || r.records > 0, s.overflowed+overflowed.Values
	s.mutex.Unlock()
	s.Task.Add(r.records, size, len(finished))
	clear(b.files)
	r.Lines, r.records, r.now = r.Lines[:0], 0, time.Now()
	b.leaveRoom()
	return nil
}

// Discard drops what was not flushed.
func (b *Buffer) Discard() {
	b.leaveRoom()
	for _, file := range b.files {
		if file != nil {
			file.Discard()
		}
	}
}
