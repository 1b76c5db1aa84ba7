package postgres

import (
	"slices"
	"strconv"
	"time"

	"tap-mongodb/singer"
)

const (
	deletedAtColumn = "_sdc_deleted_at"
	versionColumn   = "_sdc_table_version"

	timeSchema    = `{"type":["null","string"],"format":"date-time"}`
	integerSchema = `{"type":["null","integer"]}`
)

type metadataColumn struct{ name, schema string }

var metadataColumns = [...]metadataColumn{
	{"_sdc_extracted_at", timeSchema},
	{"_sdc_received_at", timeSchema},
	{"_sdc_batched_at", timeSchema},
	{deletedAtColumn, timeSchema},
	{"_sdc_sequence", integerSchema},
	{versionColumn, integerSchema},
	{"_sdc_sync_started_at", integerSchema},
}

// deletedAtPlace is the index in metadataColumns of the one column that is the tap's to fill.
const deletedAtPlace = 3

func isMetadata(field []byte) bool {
	return slices.ContainsFunc(metadataColumns[:], func(column metadataColumn) bool { return column.name == string(field) })
}

// stamper fills the metadata columns. It formats the time once in a millisecond.
type stamper struct {
	started, received, sequence singer.Value
	millis                      int64
}

func newStamper(started time.Time) *stamper {
	return &stamper{started: singer.Value{Raw: strconv.AppendInt(nil, started.UnixMilli(), 10)}}
}

// stamp sets the values at the places of the metadata columns. What a RECORD has
// there is replaced. A row of a batch file keeps it: it has no message of its
// own to carry its version.
func (s *stamper) stamp(values []singer.Value, places []int, message *singer.Message, now time.Time) {
	if millis := now.UnixMilli(); millis != s.millis {
		s.millis = millis
		s.received.Raw = now.UTC().AppendFormat(s.received.Raw[:0], `"2006-01-02T15:04:05.000000"`)
		s.sequence.Raw = strconv.AppendInt(s.sequence.Raw[:0], millis, 10)
	}
	stamps := [len(metadataColumns)]singer.Value{message.TimeExtracted, s.received, s.received, {}, s.sequence, message.Version, s.started}
	inBatch := message.Type == "BATCH"
	for i, place := range places {
		if i != deletedAtPlace && (!inBatch || values[place].IsNull()) {
			values[place] = stamps[i]
		}
	}
}

// isDeleted reports whether a record says that its row was deleted at the source.
func isDeleted(record []singer.Field) (deleted bool) {
	for _, field := range record {
		if string(field.Name) == deletedAtColumn {
			deleted = !field.Value.IsNull()
		}
	}
	return deleted
}
