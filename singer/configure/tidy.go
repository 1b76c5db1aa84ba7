package configure

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/singer/spelling"

	"github.com/tidwall/gjson"
)

// tidy gives a setting, as people type it, the form that its schema declares.
// It returns nil for a value that means "unset", and leaves what it cannot
// mend for the validator to refuse.
func tidy(path string, value json.RawMessage, schema singer.Schema) (json.RawMessage, error) {
	parsed := gjson.ParseBytes(value)
	text := parsed.String()
	if parsed.Type == gjson.Number {
		text = parsed.Raw
	}
	if !schema.Keyword("verbatim").Bool() {
		text = strings.TrimSpace(text)
	}
	if text == "" {
		return nil, nil
	}

	switch {
	case schema.Allows("object") && schema.Allows("string"):
	case schema.Allows("object"):
		return tidyObject(path, parsed, schema)
	case schema.Allows("array"):
		return tidyList(path, parsed, schema.Sub("items"))
	case schema.Allows("boolean"):
		switch strings.ToLower(text) {
		case "true", "1", "yes", "on":
			return json.RawMessage("true"), nil
		case "false", "0", "no", "off":
			return json.RawMessage("false"), nil
		}
	case schema.Allows("integer"), schema.Allows("number"):
		if number, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(number) < 1e15 {
			return strconv.AppendFloat(nil, number, 'f', -1, 64), nil
		}
	case parsed.Type == gjson.String, parsed.Type == gjson.Number,
		parsed.IsObject() && schema.Keyword("contentMediaType").Exists():
		return tidyText(path, text, schema)
	}
	return value, nil
}

func tidyText(path, text string, schema singer.Schema) (json.RawMessage, error) {
	if schema.Keyword("format").Str == "iso-date" {
		parsed, err := spelling.ParseDate(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return json.Marshal(parsed)
	}
	for _, choice := range schema.Keyword("enum").Array() {
		if spelling.SameWord(text, choice.Str) {
			return singer.Quote(choice.Str), nil
		}
	}
	return singer.Quote(text), nil
}

func tidyObject(path string, parsed gjson.Result, schema singer.Schema) (json.RawMessage, error) {
	parsed, err := unquoteJSON(path, parsed, "{")
	declared, others := schema.Properties(), schema.Sub("additionalProperties")
	if err != nil || !parsed.IsObject() || (declared == nil && others == nil) {
		return json.RawMessage(parsed.Raw), err
	}
	members := singer.Members([]byte(parsed.Raw))
	if err := checkRepeats(path, members); err != nil {
		return nil, err
	}
	var tidied singer.Object
	for _, member := range members {
		definition := singer.Schema(declared.Get(member.Name))
		if definition == nil {
			definition = others
		}
		if definition == nil && string(member.Value) == "null" && path == "" {
			continue
		}
		if definition == nil {
			return nil, unknownSetting(path, member.Name, declared)
		}
		value, err := tidy(join(path, member.Name), member.Value, definition)
		if err != nil {
			return nil, err
		}
		// Where the user chooses the names, an empty entry still names something.
		if value == nil && declared == nil && gjson.ParseBytes(member.Value).IsObject() {
			value = json.RawMessage("{}")
		}
		if value != nil {
			tidied = append(tidied, singer.Member{Name: member.Name, Value: value})
		}
	}
	if tidied == nil {
		return nil, nil
	}
	return tidied.JSON(), nil
}

// unknownSetting points to the meant setting. The schema's keyword "replaces"
// lists the settings of other taps that one of ours stands for.
func unknownSetting(path, name string, declared singer.Object) error {
	for _, setting := range declared {
		for _, replaced := range singer.Schema(setting.Value).Keyword("replaces").Array() {
			if replaced.Str == name {
				return fmt.Errorf("unknown setting %q; here it is a part of %s", join(path, name), join(path, setting.Name))
			}
		}
	}
	return fmt.Errorf("unknown setting %q; the nearest is %q", join(path, name), join(path, spelling.Nearest(name, declared.Names())))
}

// tidyList also takes a single item, and names separated by commas.
func tidyList(path string, parsed gjson.Result, item singer.Schema) (json.RawMessage, error) {
	parsed, err := unquoteJSON(path, parsed, "[{")
	if err != nil {
		return nil, err
	}
	elements := parsed.Array()
	if parsed.Type == gjson.String {
		elements = nil
		for name := range strings.SplitSeq(strings.Trim(parsed.Str, ", "), ",") {
			elements = append(elements, gjson.ParseBytes(singer.Quote(name)))
		}
	}
	tidied := make([][]byte, len(elements))
	for i, element := range elements {
		if tidied[i], err = tidy(join(path, strconv.Itoa(i)), []byte(element.Raw), item); err != nil {
			return nil, err
		}
		if tidied[i] == nil {
			return nil, fmt.Errorf("%s: item %d is empty", path, i+1)
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(tidied, []byte(","))), nil
}

// unquoteJSON parses a string that begins with one of openers as JSON text.
func unquoteJSON(path string, parsed gjson.Result, openers string) (gjson.Result, error) {
	text := []byte(strings.TrimSpace(parsed.Str))
	if parsed.Type != gjson.String || !strings.ContainsRune(openers, rune(text[0])) {
		return parsed, nil
	}
	err := singer.CheckDepth(text)
	if err == nil {
		err = singer.DecodeJSON(text, new(json.RawMessage))
	}
	if err != nil {
		return parsed, fmt.Errorf("%s: %w", path, err)
	}
	return gjson.ParseBytes(text), nil
}

// checkRepeats refuses a name that stands twice: either value may be the meant one.
func checkRepeats(path string, members singer.Object) error {
	seen := map[string]bool{}
	for _, member := range members {
		if seen[member.Name] {
			return fmt.Errorf("%q is set twice; keep one", join(path, member.Name))
		}
		seen[member.Name] = true
	}
	return nil
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
