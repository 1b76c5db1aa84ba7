package configure_test

import (
	"fmt"
	"strings"
	"testing"

	"tap-mongodb/singer/configure"

	"golang.org/x/text/encoding/unicode"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

var schema = singer.Schema(`{"type": "object", "additionalProperties": false, "properties": {
	"url": {"type": "string", "replaces": ["host"]}, "password": {"type": "string", "verbatim": true}, "json": {"type": "string", "contentMediaType": "application/json"},
	"method": {"type": "string", "enum": ["LOG_BASED"]}, "since": {"type": "string", "format": "iso-date"},
	"names": {"type": "array", "items": {"type": "string"}}, "stages": {"type": "array", "items": {"type": "object"}},
	"tunnel": {"type": "object", "additionalProperties": false, "properties": {"host": {"type": "string"}, "port": {"type": "integer", "default": 22}}},
	"on": {"type": "boolean"}, "rules": {"type": "object", "additionalProperties": {"type": "object", "properties": {"key": {"type": "string"}}}}}}`)

func load(t *testing.T, text string) (string, error) {
	config, err := configure.Load([]string{TempFile(t, "config.json", text)}, "TAP_", schema)
	return string(config), err
}

func TestSettingsAsPeopleTypeThemGiveTheCleanResult(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"url": "é"}`)
	Check(t, err)
	for clean, forms := range map[string][]string{
		`{"url":"é"}`:            {"\ufeff{\r\n\"url\": \"é\"\r\n}\r\n", `{"url": " é\u00a0\n"}`, utf16},
		`{"password":" 1.10"}`:   {`{"password": " 1.10"}`},
		`{"password":"1.10"}`:    {`{"password": 1.10}`},
		`{"json":"{\"a\": 1}"}`:  {`{"json": {"a": 1}}`},
		`{"method":"LOG_BASED"}`: {`{"method": "log_based"}`, `{"method": " Log-Based"}`},
		`{"since":"2024-01-02T00:00:00Z"}`: {`{"since": "2024-01-02"}`, `{"since": "2024-1-2 00:00"}`, `{"since": "2024-01-02T00:00:00.000000"}`,
			`{"since": "2024-01-02t01:00:00+01:00"}`, `{"since": "2024-01-01 19:00:00 -0500"}`, `{"since": "2024-01-02 00:00:00 UTC"}`},
		`{"since":"2024-01-15T00:00:00Z"}`:  {`{"since": "2024/01/15"}`, `{"since": "15 Jan 2024"}`, `{"since": "15.01.2024"}`, `{"since": "1/15/2024"}`},
		`{"names":["a"]}`:                   {`{"names": "a"}`, `{"names": [" a "]}`, `{"names": "[\"a\"]"}`},
		`{"names":["a","2024"]}`:            {`{"names": "a, 2024,"}`, `{"names": ["a", 2024]}`},
		`{"stages":[{"z":1,"a":2}]}`:        {`{"stages": {"z":1,"a":2}}`, `{"stages": "[{\"z\":1,\"a\":2}]"}`},
		`{"tunnel":{"host":"h","port":22}}`: {`{"tunnel": {"host": "h"}}`, `{"tunnel": {"host": "h", "port": "22"}}`, `{"tunnel": {"host": "h", "port": 22.0}}`},
		`{"rules":{"a":{}}}`:                {`{"rules": {"a": {}}}`, `{"rules": {"a": {"key": null}, "b": null}}`},
		`{"on":true}`:                       {`{"on": "True"}`, `{"on": 1}`, `{"on": "yes"}`},
		`{}`:                                {`{"url": null, "since": "", "tunnel": {"host": null}, "retired": null}`},
	} {
		for _, form := range forms {
			got, err := load(t, form)
			Check(t, err)
			Equal(t, clean, got)
		}
	}
}

func TestBadConfigIsRefusedWithItsPlaceAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "it is empty",
		`["a"]`:                        "a JSON object is expected",
		"{\n  // a comment\n}":         "line 2, column 3: not valid JSON",
		"{\"password\": \"caf\xe9\"}":  "not UTF-8",
		`{"url": "a", "url": "b"}`:     `"url" is set twice`,
		`{"tunnel": {"hots": "h"}}`:    `unknown setting "tunnel.hots"; the nearest is "tunnel.host"`,
		`{"host": "h"}`:                `unknown setting "host"; here it is a part of url`,
		`{"on": "maybe"}`:              "on: Invalid type. Expected: boolean",
		`{"since": "02.01.2024"}`:      `since: "02.01.2024" is not a date`,
		`{"names": ["a", ""]}`:         "names: item 2 is empty",
		`{"stages": "[{"}`:             "stages: line 1, column 2",
		strings.Repeat(`{"a":`, 10000): "nested deeper than the limit of 200",
	} {
		_, err := load(t, text)
		Contains(t, fmt.Sprint(err), "config.json: ", want)
	}
}

func TestAMisspeltVariableIsRefused(t *testing.T) {
	t.Setenv("TAP_SERVICE_HOST", "set by Kubernetes")
	t.Setenv("TAP_PASWORD", "x")
	_, err := configure.Load([]string{"ENV"}, "TAP_", schema)
	Contains(t, fmt.Sprint(err), "TAP_PASWORD; did you mean TAP_PASSWORD?")
}

func TestADateThatMeltanoHadToGuessIsRefused(t *testing.T) {
	t.Setenv("MELTANO_EXTRACT_SINCE", "3 days ago")
	_, err := load(t, `{"since": "2024-01-02T00:00:00"}`)
	Check(t, err)
	t.Setenv("MELTANO_EXTRACT_SINCE", "01/02/2024")
	_, err = load(t, `{"since": "2024-01-02T00:00:00"}`)
	Contains(t, fmt.Sprint(err), `"01/02/2024" is not a date`)
}
