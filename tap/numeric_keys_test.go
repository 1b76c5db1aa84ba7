package tap_test

import (
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestANumericKeyIsHiddenLikeOtherKeys(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{
		"hashed":   `{"hash_fields": ["addr", "list.addr", "tags"]}`,
		"left out": `{"include_fields": ["addr.city", "list.addr.city", "list.open", "tags"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, logBased)
			p.set(`{"event_fields": ["update_description", "raw_event"], "hash_key": "pepper", "collections": {"c": ` + rule + `}}`)
			p.Insert("c", `{"_id": 1, "addr": {"city": "Oslo"}, "list": [{"open": 1, "addr": {"city": "Oslo"}}], "tags": ["a", "b"]}`)
			p.run()
			for _, update := range []string{
				`{"$set": {"addr.5551234": {"city": "x"}, "addr.05551234": {}, "list.0.addr.5551234": [1, 2, 3]}}`,
				`{"$set": {"addr.5551234.city": "y", "list.0.open": 2, "tags.1": "c"}}`,
				`{"$push": {"list.0.addr.5551234": {"city": "z"}}}`,
				`{"$unset": {"addr.5551234": 1, "addr.05551234": 1}}`,
			} {
				p.Update("c", `{}`, update)
			}
			out := p.run()
			Equal(t, 4, len(out.Records()))
			Lacks(t, out.Stdout, ".5551234", ".05551234", `"5551234"`)
			if p.AtLeast(7) {
				Contains(t, out.Stdout, `"list.0.open":2`, `"tags.1":`)
			}
		})
	}
}
