// Package singertest parses a tap's output for tests, and has their assertions.
package singertest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unicode/utf8"
)

// Object is a JSON object.
type Object = map[string]any

// Message is any Singer message.
type Message struct {
	Type, Stream string
	Record       Object
	Version      int64
	Schema       Object
	Keys         []string `json:"key_properties"`
	Value        json.RawMessage
	Manifest     []string
	Encoding     struct{ Format, Compression string }
}

// Output is what one run of a tap wrote.
type Output struct {
	Messages []Message
	Stdout   string
	Log      string
}

// ParseOutput fails the test unless every line is whole, valid JSON in valid UTF-8.
func ParseOutput(t testing.TB, stdout []byte, log string) *Output {
	t.Helper()
	out := &Output{Stdout: string(stdout), Log: log}
	for line := range bytes.Lines(stdout) {
		var message Message
		if err := Decode(line, &message); err != nil || !utf8.Valid(line) || line[len(line)-1] != '\n' {
			t.Fatalf("not a whole line of JSON in UTF-8 (%v): %.300q", err, line)
		}
		out.Messages = append(out.Messages, message)
	}
	return out
}

// Decode parses JSON and keeps its numbers exact.
func Decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Of returns the messages of a type.
func (o *Output) Of(messageType string) []Message {
	return slices.DeleteFunc(slices.Clone(o.Messages), func(m Message) bool { return m.Type != messageType })
}

// Records returns the records of all streams.
func (o *Output) Records() (records []Object) {
	for _, message := range o.Of("RECORD") {
		records = append(records, message.Record)
	}
	return records
}

// Column returns a column of text from every record. Null is "".
func (o *Output) Column(name string) []string {
	values := []string{}
	for _, record := range o.Records() {
		text, _ := record[name].(string)
		values = append(values, text)
	}
	return values
}

// State returns the last STATE's value, or nil.
func (o *Output) State() json.RawMessage {
	for _, message := range slices.Backward(o.Messages) {
		if message.Type == "STATE" {
			return message.Value
		}
	}
	return nil
}

// Through returns the output up to and including a message.
func (o *Output) Through(index int) *Output { return &Output{Messages: o.Messages[:index+1]} }

// JSON parses text as the messages are parsed.
func JSON(text string) (value any) {
	if err := Decode([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

// TempFile writes text, or a value as JSON, to a file of the test's own.
func TempFile(t testing.TB, name string, content any) string {
	t.Helper()
	text, isText := content.(string)
	if !isText {
		encoded, err := json.Marshal(content)
		Check(t, err)
		text = string(encoded)
	}
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
