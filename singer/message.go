package singer

import (
	"fmt"
	"strconv"
	"time"
)

// MaxLineBytes is the longest line that Meltano relays with its default elt.buffer_size.
const MaxLineBytes = 50 << 20

// TimeLayout writes a UTC time as the Meltano SDK does.
const TimeLayout = "2006-01-02T15:04:05.000000+00:00"

// SchemaMessage returns the line that must come before a stream's records.
func SchemaMessage(stream string, schema Schema, keys, bookmarkProperties []string) []byte {
	return line(struct {
		Type      string   `json:"type"`
		Stream    string   `json:"stream"`
		Schema    Schema   `json:"schema"`
		Keys      []string `json:"key_properties"`
		Bookmarks []string `json:"bookmark_properties,omitempty"`
	}{"SCHEMA", stream, schema, append([]string{}, keys...), bookmarkProperties})
}

// ActivateVersionMessage returns the line that has a target sweep the rows of older versions.
func ActivateVersionMessage(stream string, version int64) []byte {
	return fmt.Appendf(nil, `{"type":"ACTIVATE_VERSION","stream":%s,"version":%d}`+"\n", Quote(stream), version)
}

// Encoding names the format of batch files. SDK targets crash on any further key.
type Encoding struct {
	Format      string `json:"format"`
	Compression string `json:"compression,omitempty"`
}

// BatchMessage returns the line that hands one complete file to the target.
func BatchMessage(stream string, encoding Encoding, uri string) []byte {
	return line(struct {
		Type     string   `json:"type"`
		Stream   string   `json:"stream"`
		Encoding Encoding `json:"encoding"`
		Manifest []string `json:"manifest"`
	}{"BATCH", stream, encoding, []string{uri}})
}

// RecordStart returns the text of a RECORD line up to the record. Records are
// encoded in place between it and AppendRecordEnd, which saves a copy.
func RecordStart(stream string) []byte {
	return fmt.Appendf(nil, `{"type":"RECORD","stream":%s,"record":`, Quote(stream))
}

// AppendRecordEnd appends the rest of a RECORD line. Version 0 means none.
func AppendRecordEnd(dst []byte, version int64, extracted time.Time) []byte {
	if version != 0 {
		dst = strconv.AppendInt(append(dst, `,"version":`...), version, 10)
	}
	dst = extracted.UTC().AppendFormat(append(dst, `,"time_extracted":"`...), TimeLayout)
	return append(dst, "\"}\n"...)
}

func stateMessage(state *State) []byte {
	return line(struct {
		Type  string         `json:"type"`
		Value map[string]any `json:"value"`
	}{"STATE", state.fields()})
}

func line(message any) []byte { return append(mustMarshal(message), '\n') }
