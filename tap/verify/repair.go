package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// lookupIDs is how many documents are fetched at once.
const lookupIDs = 1000

// Repair emits what mends a stream's tables. It must come before the run's other
// rows: its documents are no older than the bookmark, and every later change follows them.
func (v *Verifier) Repair(ctx context.Context, s Stream, out *output.Stream) error {
	switch isSettled := s.Loaded && s.Unsettled == ""; {
	case s.Plan.Method == config.FullTable || !s.Plan.Collection.Exists():
		return nil
	case !isSettled && s.Plan.Method == config.Incremental && s.Plan.MaySweep && s.Bookmark.Snapshot.IsDue():
		out.Log.Info("repairing it by a snapshot and a sweep")
		return out.Commit(ctx, state.SnapshotDue{Stale: true, At: time.Now()})
	case !isSettled:
		out.Log.Warn("it is not compared while its snapshot is due or unfinished; repair it in a later run")
		return nil
	}
	now, err := v.Client.Now(ctx)
	if err != nil {
		return err
	}
	for i := range s.Plan.Outputs {
		m := &mender{out: out, output: i, reader: v.Client.Reader(s.Plan.Collection, s.Plan.Rule.Filter, now.Cluster)}
		if err := m.mend(ctx, v, s); err != nil {
			return fmt.Errorf("repair: %w", err)
		}
	}
	return nil
}

// mender emits the records for one table's differences.
type mender struct {
	out    *output.Stream
	output int
	reader *source.Reader
	buffer *output.Buffer

	wanted       []bson.RawValue
	mended, left int
}

func (m *mender) mend(ctx context.Context, v *Verifier, s Stream) error {
	// A target loads a file ahead of the RECORDs that it holds, so the repair takes the form of the run's later rows.
	m.buffer = m.out.NewBuffer(m.reader, s.Plan.Method == config.Incremental).Only(m.output)
	defer m.buffer.Discard()
	t := v.Compare(ctx, s, m.output, func(d Difference) error { return m.take(ctx, d) })
	switch t.Status {
	case StatusFailed:
		return errors.New(t.Reason)
	case StatusNotCompared:
		m.out.Log.Warn(fmt.Sprintf("%s is not repaired: %s", t.Name, t.Reason))
		return nil
	}
	if err := errors.Join(m.emitWanted(ctx), m.buffer.Flush(ctx)); err != nil {
		return err
	}
	for _, line := range t.Differences() {
		m.out.Log.Warn(t.Name + " has " + line)
	}
	if m.left > 0 {
		m.out.Log.Warn(fmt.Sprintf("%d of those cannot be repaired: a repeated key, a row of a view, or a row to delete where deletes or the _sdc_ columns are off. resync sends a view again", m.left))
	}
	m.out.Log.Info(fmt.Sprintf("repaired %d of the %d rows of %s", m.mended, t.Rows+t.Missing.Count, t.Name))
	m.out.Task.Count("repaired_count", m.mended)
	return nil
}

func (m *mender) take(ctx context.Context, d Difference) error {
	stream := m.out.Plan
	switch {
	case d.Fault == Extra && d.Deletable && (stream.Settings.Sweep == nil || *stream.Settings.Sweep || stream.Method == config.LogBased):
		m.mended++
		return errors.Join(m.buffer.AddRecord(m.output, m.deleteRecord(d.Key)), m.flushIfFull(ctx))
	case d.Fault == Extra, d.Fault == Repeated, stream.Collection.Computed():
		m.left++
	default:
		if m.wanted = append(m.wanted, bson.RawValue{Type: d.ID.Type, Value: slices.Clone(d.ID.Value)}); len(m.wanted) == lookupIDs {
			return m.emitWanted(ctx)
		}
	}
	return nil
}

// deleteRecord is made from the row's key, which may never have been a document's.
func (m *mender) deleteRecord(key []byte) []byte {
	to, values := m.out.Plan.Outputs[m.output], gjson.Parse("["+string(key)+"]").Array()
	var fields singer.Object
	for _, column := range to.Schema.Properties() {
		value := []byte("null")
		switch {
		case slices.Contains(to.Keys, column.Name):
			value, values = []byte(values[0].Raw), values[1:]
		case column.Name == "operation_type":
			value = singer.Quote("delete")
		}
		fields = append(fields, singer.Member{Name: column.Name, Value: value})
	}
	fields.Set("_sdc_deleted_at", singer.Quote(time.Now().UTC().Format(singer.TimeLayout)))
	return fields.JSON()
}

// emitWanted passes over a document that has gone meanwhile.
func (m *mender) emitWanted(ctx context.Context) error {
	for len(m.wanted) > 0 {
		documents, err := m.reader.Lookup(ctx, m.wanted)
		if err != nil {
			return err
		}
		for _, document := range documents {
			if document == nil {
				continue
			}
			row := record.ScannedRow(document, m.out.Bookmark().ClusterSeconds())
			if err := errors.Join(m.buffer.Add(ctx, &row), m.flushIfFull(ctx)); err != nil {
				return err
			}
			m.mended++
		}
		m.wanted = m.wanted[len(documents):]
	}
	return nil
}

func (m *mender) flushIfFull(ctx context.Context) error {
	if !m.buffer.Full() {
		return nil
	}
	return m.buffer.Flush(ctx)
}
