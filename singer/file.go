package singer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on config, catalog and state files.
const (
	maxFileBytes = 1 << 30
	maxJSONDepth = 200
)

// ReadText reads a file as UTF-8, or as its byte order mark says.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileBytes:
		return nil, errors.New("the file is over the limit of 1 GiB")
	case !utf8.Valid(text):
		return nil, errors.New("the file is not UTF-8; save it as UTF-8")
	}
	return text, CheckDepth(text)
}

// CheckDepth refuses nesting that would make the recursive readers slow.
func CheckDepth(text []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			if depth++; depth > maxJSONDepth {
				return fmt.Errorf("%s: nested deeper than the limit of %d levels", place(text, int64(i+1)), maxJSONDepth)
			}
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return nil
}

// DecodeJSON is json.Unmarshal with errors that give the place and never quote
// the text, which may hold secrets.
func DecodeJSON(text []byte, into any) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("it is empty")
	}
	return explainJSON(text, json.Unmarshal(text, into))
}

func explainJSON(text []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s: not valid JSON (%w)", place(text, syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := mismatch.Field
		if subject == "" {
			subject = "it"
		}
		return fmt.Errorf("%s must be %s", subject, jsonKind(mismatch.Type.Kind()))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s: not valid JSON (it ends too early)", place(text, int64(len(text))))
	}
	return err
}

func jsonKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Map, reflect.Struct:
		return "a JSON object"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	default:
		return "a whole number"
	}
}

// place names the line and column of the last of the first offset bytes.
func place(text []byte, offset int64) string {
	before := text[:max(0, min(offset, int64(len(text)))-1)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
