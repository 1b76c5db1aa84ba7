package singer_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

func TestTheReaderTakesMembersInAnyOrderAndLinesInAnyPieces(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	input := ` { "record" : {"a\u0062": [1, {"c": "}"}], "d": -Infinity}, "version": 3, "stream": "s\u00e9", "type": "RECORD", "other": {"type": 1} }` + "\r\n\n" +
		`{"type":"SCHEMA","stream":"t","schema":{"properties":{}},"key_properties":["k"]}` + "\n" +
		`{"type":"STATE","value":"` + long + `"}`
	reader := singer.NewReader(io.MultiReader(iotest.OneByteReader(strings.NewReader(input[:300])), strings.NewReader(input[300:])))

	record, err := reader.Next()
	Check(t, err)
	Equal(t, []string{"RECORD", "sé", "3"}, []string{record.Type, record.Stream, string(record.Version.Raw)})
	Equal(t, []singer.Field{
		{Name: []byte("ab"), Value: singer.Value{Raw: []byte(`[1, {"c": "}"}]`)}},
		{Name: []byte("d"), Value: singer.Value{Raw: []byte(`-Infinity`)}},
	}, record.Record)

	schema, err := reader.Next()
	Check(t, err)
	Equal(t, []any{3, []string{"k"}, true}, []any{schema.Line, schema.Keys, schema.Version.IsNull()})

	state, err := reader.Next()
	Check(t, err)
	Equal(t, true, string(state.State.Text()) == long)
	_, err = reader.Next()
	Equal(t, true, errors.Is(err, io.EOF))
}

func TestEveryCutOfALineIsAnError(t *testing.T) {
	const line = `{"type":"RECORD","stream":"s","record":{"a":[1.5e-3,true,null,{"b":"\"\u00e9 long enough"}]},"version":12}`
	for end := 1; end < len(line); end++ {
		_, err := singer.NewReader(strings.NewReader(line[:end])).Next()
		Contains(t, err.Error(), "line 1 is cut short")
	}
}

var pythonWords = regexp.MustCompile(`NaN|Infinity`)

// FuzzReader holds the reader to encoding/json, on a record and on a whole input.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"a":1,"a":2}`, `{"a":"\ud83d\ude00\ud800\u0000\/","b":[[],{}, -0.1E+2 ,"\\"]}`, `{"a":01}`, `{"a":1.}`, `{"a":"\x"}`, `{"a":[1,]}`, `{"a":1,}`,
		"{\"a\":\"12345678\t\"}", `{"a":tru}`, `{"é":"ééééééé\"é"}`, `{"a":` + strings.Repeat("[", 20_000),
		`{"type":"BATCH","stream":"s","encoding":{"format":"jsonl"},"manifest":["a"]}` + "\n" + `{"type":"ACTIVATE_VERSION","stream":"s","version":1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for reader, err := singer.NewReader(bytes.NewReader(text)), error(nil); err == nil; {
			_, err = reader.Next()
		}
		line := []byte(`{"type":"RECORD","stream":"s","record":` + string(text) + "}")
		if bytes.Contains(text, []byte("\n")) || pythonWords.Match(text) {
			return
		}
		message, err := singer.NewReader(bytes.NewReader(line)).Next()
		var want map[string]json.RawMessage
		if !json.Valid(line) || !utf8.Valid(line) {
			Equal(t, true, err != nil)
			return
		} else if json.Unmarshal(text, &want) != nil || want == nil {
			return
		}
		Check(t, err)
		got := map[string]json.RawMessage{}
		for _, field := range message.Record {
			got[string(field.Name)] = field.Value.Raw
			checkValue(t, field.Value)
		}
		Equal(t, want, got)
	})
}

func checkValue(t *testing.T, value singer.Value) {
	switch value.Type() {
	case "string":
		var want string
		Check(t, json.Unmarshal(value.Raw, &want))
		Equal(t, want, string(value.Text()))
	case "array":
		want, got := []json.RawMessage{}, []json.RawMessage{}
		Check(t, json.Unmarshal(value.Raw, &want))
		for element := range value.Elements {
			got = append(got, element.Raw)
		}
		Equal(t, want, got)
	}
}
