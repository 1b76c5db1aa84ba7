package singer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// Message is one line of a tap's output. Which fields are set depends on its Type.
type Message struct {
	Type   string
	Stream string
	// Line counts from 1.
	Line int

	Record        []Field
	TimeExtracted Value
	// Version is null or a whole number.
	Version Value

	Schema Schema
	Keys   []string

	State Value

	Encoding Encoding
	Manifest []string
}

// Reader is a target's end of the protocol. It checks each line's syntax and
// that the message is complete, but not what the messages mean together.
type Reader struct {
	lines   *objectLines
	message Message
	members messageMembers
}

// messageMembers holds the members that must be checked or decoded after the scan.
type messageMembers struct {
	kind, stream, schema, keys, encoding, manifest Value
	hasRecord                                      bool
}

// NewReader reads messages from in.
func NewReader(in io.Reader) *Reader { return &Reader{lines: newObjectLines(in, readBytes)} }

// Next returns the next message, or io.EOF. The message and its values share
// the reader's memory, and are good until the next call.
func (r *Reader) Next() (*Message, error) {
	last := &r.message
	r.message, r.members = Message{Type: last.Type, Stream: last.Stream, Record: last.Record[:0]}, messageMembers{}
	if err := r.lines.next(func(start int) int { return r.lines.json.members(start, r.scanMember) }); err != nil {
		return nil, err
	}
	r.message.Line = r.lines.number
	if err := r.members.decode(&r.message); err != nil {
		return nil, fmt.Errorf("line %d: %w", r.message.Line, err)
	}
	return &r.message, nil
}

func (r *Reader) scanMember(name []byte, i int) (end int) {
	text := &r.lines.json
	if string(name) == "record" && text.at(i) == '{' {
		r.members.hasRecord = true
		r.message.Record, end = text.fields(r.message.Record[:0], i)
		return end
	}
	value, end := text.take(i)
	switch string(name) {
	case "type":
		r.members.kind = value
	case "stream":
		r.members.stream = value
	case "record":
		r.members.hasRecord = false
	case "version":
		r.message.Version = value
	case "time_extracted":
		r.message.TimeExtracted = value
	case "value":
		r.message.State = value
	case "schema":
		r.members.schema = value
	case "key_properties":
		r.members.keys = value
	case "encoding":
		r.members.encoding = value
	case "manifest":
		r.members.manifest = value
	}
	return end
}

func (m *messageMembers) decode(message *Message) error {
	if !m.kind.IsString() {
		return errors.New(`the message has no "type"`)
	}
	setText(&message.Type, m.kind)
	lacks := func(what string) error { return fmt.Errorf("the %s message needs %s", message.Type, what) }
	switch message.Type {
	case "STATE":
		if message.State.Raw == nil {
			return lacks(`a "value"`)
		}
		return nil
	case "RECORD":
		if !m.hasRecord {
			return lacks(`an object as its "record"`)
		}
	case "SCHEMA":
		if message.Schema = m.schema.Raw; m.schema.Type() != "object" || message.Schema.Sub("properties") == nil {
			return lacks(`a "schema" with "properties"`)
		}
		if !m.keys.IsNull() && json.Unmarshal(m.keys.Raw, &message.Keys) != nil {
			return lacks(`a list of names as its "key_properties"`)
		}
	case "ACTIVATE_VERSION":
		if message.Version.IsNull() {
			return lacks(`a "version"`)
		}
	case "BATCH":
		if json.Unmarshal(m.encoding.Raw, &message.Encoding) != nil || json.Unmarshal(m.manifest.Raw, &message.Manifest) != nil {
			return lacks(`an "encoding", and a list of files as its "manifest"`)
		}
	default:
		return fmt.Errorf("the message type %.40q is unknown", message.Type)
	}
	if !m.stream.IsString() {
		return lacks(`a "stream"`)
	}
	setText(&message.Stream, m.stream)
	if !message.Version.IsNull() {
		if _, err := strconv.ParseInt(string(message.Version.Raw), 10, 64); err != nil {
			return lacks(`a whole number as its "version"`)
		}
	}
	return nil
}

// setText allocates only if the text differs from that of the last message.
func setText(text *string, value Value) {
	if now := value.Text(); *text != string(now) {
		*text = string(now)
	}
}
