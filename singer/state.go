package singer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// State is the value of STATE messages. What the tap does not take over with
// Track is passed on as it came, since each STATE replaces all that is stored.
type State struct {
	incoming  map[string]json.RawMessage
	bookmarks map[string]any
	others    map[string]any
}

// NewState returns an empty state.
func NewState() *State {
	return &State{incoming: map[string]json.RawMessage{}, bookmarks: map[string]any{}, others: map[string]any{}}
}

// ReadState reads a --state file.
func ReadState(path string) (*State, error) {
	var state *State
	text, err := ReadText(path)
	if err == nil {
		state, err = ParseState(text)
	}
	if err != nil {
		return nil, fmt.Errorf("state %s: %w; restore it, or run without it to reload everything", path, err)
	}
	return state, nil
}

// ParseState takes a bare state, a STATE message, Meltano's singer_state
// wrapper, several of these in a row (the last counts), or nothing.
func ParseState(text []byte) (*State, error) {
	var fields map[string]json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var next map[string]json.RawMessage
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, explainJSON(text, err)
		}
		fields = next
	}

	wrapped, isWrapped := fields["singer_state"]
	if string(fields["type"]) == `"STATE"` {
		wrapped, isWrapped = fields["value"], true
	}
	if isWrapped {
		fields = nil
		if err := DecodeJSON(wrapped, &fields); err != nil {
			return nil, fmt.Errorf("the value inside: %w", err)
		}
	}

	state := NewState()
	if bookmarks, ok := fields["bookmarks"]; ok {
		if bookmarks[0] != '{' && string(bookmarks) != "null" {
			return nil, errors.New("bookmarks: it must be a JSON object")
		}
		for _, bookmark := range Members(bookmarks) {
			state.incoming[bookmark.Name], state.bookmarks[bookmark.Name] = bookmark.Value, bookmark.Value
		}
	} else if _, ok := fields["currently_syncing"]; len(fields) > 1 || (len(fields) == 1 && !ok) {
		return nil, fmt.Errorf(`it has no "bookmarks", only %q`, slices.Sorted(maps.Keys(fields)))
	}
	for name, value := range fields {
		state.others[name] = value
	}
	return state, nil
}

// Incoming returns the bookmarks as they were read, by stream id.
func (s *State) Incoming() map[string]json.RawMessage { return s.incoming }

// Track makes bookmark the stream's value in every later STATE. A func() any is called for each.
func (s *State) Track(streamID string, bookmark any) { s.bookmarks[streamID] = bookmark }

// Swap is Track for a top-level key. It returns the value that was read, if any.
func (s *State) Swap(name string, value any) json.RawMessage {
	previous := s.Other(name)
	s.others[name] = value
	return previous
}

// Other returns the value of a top-level key as it was read, or nil.
func (s *State) Other(name string) json.RawMessage {
	value, _ := s.others[name].(json.RawMessage)
	return value
}

// Remove takes a top-level key out.
func (s *State) Remove(name string) { delete(s.others, name) }

// Clone returns a state that can be changed apart from this one.
func (s *State) Clone() *State {
	return &State{s.incoming, maps.Clone(s.bookmarks), maps.Clone(s.others)}
}

// MarshalJSON implements json.Marshaler.
func (s *State) MarshalJSON() ([]byte, error) { return json.Marshal(s.fields()) }

func (s *State) fields() map[string]any {
	fields, bookmarks := maps.Clone(s.others), maps.Clone(s.bookmarks)
	for id, bookmark := range bookmarks {
		if current, isLive := bookmark.(func() any); isLive {
			bookmarks[id] = current()
		}
	}
	fields["bookmarks"] = bookmarks
	return fields
}
