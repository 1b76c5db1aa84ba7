package verify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
)

func hashOf(text string) uint64 {
	hash, _ := new(hasher).value([]byte(text), 0)
	return hash
}

func TestJSONThatJSONBTakesForEqualHasOneHash(t *testing.T) {
	seen := map[uint64]string{}
	for _, forms := range [][]string{
		{`{"a":1,"b":[2,"x"]}`, ` { "b": [ 2.0, "\u0078" ], "a": 1e0 }`, `{"a":7,"b":[2,"x"],"a":1}`},
		{`{"a":[2,"x"],"b":1}`}, {`{"a":1,"b":["x",2]}`}, {`{"a":"1","b":[2,"x"]}`}, {`{"a":{"b":1}}`}, {`{"b":{"a":1}}`},
		{`{}`}, {`[]`, `[ ]`}, {`[[]]`}, {`[null]`}, {`[null,null]`}, {`{"a":null}`}, {`""`}, {`true`}, {`"true"`}, {`false`},
		{`0`, `-0.0`, `0E+5`}, {`"\"\\"`, `"\u0022\u005c"`}, {`"\u0000"`, `"\ufffd"`},
	} {
		for _, form := range forms {
			Equal(t, hashOf(forms[0]), hashOf(form))
		}
		if other, taken := seen[hashOf(forms[0])]; taken {
			t.Errorf("%s and %s have one hash", other, forms[0])
		}
		seen[hashOf(forms[0])] = forms[0]
	}
}

func TestNumbersHaveOneHashExactlyIfTheyAreEqual(t *testing.T) {
	r, byHash := rand.New(rand.NewPCG(1, 1)), map[uint64]string{}
	for range 20_000 {
		digits := []byte{byte('1' + r.IntN(2))}
		for range r.IntN(1 << r.IntN(6)) {
			digits = append(digits, "00019"[r.IntN(5)])
		}
		text := fmt.Sprintf("%s%se%d", strings.Repeat("-", r.IntN(2)), digits, r.IntN(12)-8)
		exact, _ := new(big.Rat).SetString(text)
		Equal(t, hashOf(text), hashOf(exact.FloatString(8+r.IntN(3))))
		if other, seen := byHash[hashOf(text)]; seen {
			Equal(t, other, exact.String())
		}
		byHash[hashOf(text)] = exact.String()
	}
}

// The hasher walks any valid JSON to its end, and spaces change nothing.
func FuzzHash(f *testing.F) {
	f.Add(`{"a\\":[1.50e-3,null,true,"\u0000\""],"b":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var indented bytes.Buffer
		if json.Indent(&indented, []byte(text), "", " ") == nil {
			Equal(t, hashOf(text), hashOf(indented.String()))
		}
	})
}
