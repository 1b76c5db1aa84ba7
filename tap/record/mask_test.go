package record_test

import (
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/record"
)

func TestMaskPaths(t *testing.T) {
	paths := func(dotted string) (all [][]string) {
		for path := range strings.FieldsSeq(dotted) {
			all = append(all, strings.Split(path, "."))
		}
		return all
	}
	for _, c := range []struct{ include, exclude, document, want string }{
		{"", "a.b", `{"a": [[{"b": 1, "c": 2}], 3], "b": 4}`, `{"a": [[{"c": 2}], 3], "b": 4}`},
		{"", "a.0.b", `{"a": [{"b": 1}, {"b": 2}]}`, `{"a": [{}, {"b": 2}]}`},
		{"", "a.b", `{"a.b": 1, "a.3.b.c": 2, "a.bc": 3, "a": {"0": {"b": 4}}}`, `{"a.bc": 3, "a": {"0": {"b": 4}}}`},
		{"a.b c", "c.d", `{"_id": 0, "a": 1, "c": {"d": 2, "e": 3}, "f": {}}`, `{"_id": 0, "c": {"e": 3}}`},
		{"a.b", "a", `{"a": {"b": 1}}`, `{}`},
	} {
		masked := record.NewMask(paths(c.include), paths(c.exclude), nil, "").Apply(marshal(t, c.document))
		Equal(t, JSON(c.want), JSON(encode(t, record.Values{}, masked)))
	}
}
