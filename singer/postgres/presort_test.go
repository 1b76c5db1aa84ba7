package postgres

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
)

func presorted(text string) string {
	sorted := []byte(text)
	new(presorter).sort(sorted)
	return string(sorted)
}

func TestMembersArePutInTheOrderOfJSONB(t *testing.T) {
	Equal(t, `{"b":2,"b":1,"aa":[{"c":"}","d":{}}],"long_name_1":0,"long_name_2":0}`,
		presorted(`{"long_name_2":0,"aa":[{"d":{},"c":"}"}],"b":2,"long_name_1":0,"b":1}`))
}

func TestPresortingKeepsTheValue(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	text := func() string {
		return pick(`""`, `"a"`, `"b"`, `"ab"`, `"é"`, `"long name 1"`, `"long name 2"`, `"{,"`, `"]}"`, pick(`"\u0061"`, `"\\"`, `"\\\",\""`))
	}
	var generate func(depth int) string
	generate = func(depth int) string {
		if depth == 0 || r.IntN(4) == 0 {
			return pick(text(), "1", "null", "-2.5e3")
		}
		parts, isObject := make([]string, r.IntN(1+r.IntN(16))), r.IntN(3) > 0
		for i := range parts {
			if parts[i] = pick("", " ") + generate(depth-1) + pick("", "\t"); isObject {
				parts[i] = pick("", " ") + text() + pick(":", " :") + parts[i]
			}
		}
		if isObject {
			return "{" + strings.Join(parts, ",") + "}"
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	for range 1500 {
		original := generate(3)
		var want, got any
		Check(t, json.Unmarshal([]byte(original), &want))
		Check(t, json.Unmarshal([]byte(presorted(original)), &got))
		Equal(t, want, got)
	}
}
