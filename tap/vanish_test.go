package tap_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestADroppedCollectionIsSweptThoughEachRunDiscovers(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"mirror": logBased, "FULL_TABLE": fullTable,
		"with settings of its own": `{"replication_method": "LOG_BASED", "collections": {"c": {"exclude_fields": "none"}}, "stream_maps": {"c": {"one": "1"}}}`,
		"with inferred columns":    `{"replication_method": "LOG_BASED", "document_layout": "flat", "infer_schema": true, "stream_maps": {"c": {"n": "len(pad)"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, config)
			p.Fill("c", 0, 3, 0)
			p.Fill("other", 0, 1, 0)
			p.run()
			p.Command(`{"drop": "c"}`)
			for range 3 {
				p.catalog = p.discover()
				p.run()
				Equal(t, []string{}, p.target.Live("c"))
			}
			Equal(t, []string{"other"}, streamIDs(p.catalog))
		})
	}
}

func TestTheLogNamesACollectionThatTheCatalogLacks(t *testing.T) {
	p := setup(t, `{"exclude_collections": "unwanted"}`)
	p.Fill("c", 0, 1, 0)
	p.entry("c")
	p.Fill("newcomer", 0, 1, 0)
	p.Fill("unwanted", 0, 1, 0)
	log := p.run().Log
	Contains(t, log, "WARNING the catalog lacks "+p.Name()+".newcomer", "--refresh-catalog")
	Lacks(t, log, "unwanted")
}

func TestARenamedMaskedCollectionIsRefusedUntilItHasItsOwnEntry(t *testing.T) {
	t.Parallel()
	for name, mask := range map[string]string{
		"a field list": `{"collections": {"users*": {"exclude_fields": "secret"}}}`,
		"a stream map": `{"stream_maps": {"users*": {"document": "{'id': document._id}"}}}`,
	} {
		for _, method := range methods {
			for _, to := range []string{"archive", "public"} {
				t.Run(fmt.Sprint(name, "/", method, "/", to), func(t *testing.T) {
					p := setup(t, mask)
					p.config["replication_method"] = method
					p.Insert("users", `{"_id": 1, "secret": "MARK"}`)
					p.Fill("public", 0, 1, 0)
					p.run()
					p.Rename("users", to)
					p.Fill("users", 5, 1, 0)
					for range 2 {
						out := p.fails(to, "users", "entry of its own")
						Lacks(t, out.Stdout, "MARK")
					}
					p.set(`{"collections": {"` + to + `": {"exclude_fields": "secret"}}}`)
					Lacks(t, p.run().Stdout, "MARK")
					Equal(t, true, slices.Contains(p.target.Live(to), `{"_id":1}`))
				})
			}
		}
	}
}

func TestAMaskedCollectionRenamedOverAMirrorDuringARunIsRefused(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "filter_collections": "public", "collections": {"users*": {"exclude_fields": "secret"}}}`)
	p.Insert("users", `{"_id": 1, "secret": "MARK"}`)
	p.Fill("users_old", 0, 1, 0)
	p.Fill("public", 0, 3, 0)
	p.afterRecords(0, func() {
		p.Update("public", `{"_id": 1}`, `{"$set": {"a": 1}}`) // its lookup would find the other collection's document
		p.Rename("users", "public")
		p.Insert("public", `{"_id": 9, "secret": "MARK"}`)
	})
	for range 2 {
		Lacks(t, p.fails("public", "users", "entry of its own").Stdout, "MARK")
	}
}

func TestAMaskedCollectionThatNoRunHasSeenIsKnownByItsRenames(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		names               []string
		wasGone, madeAfresh bool
	}{
		"over a mirror":          {names: []string{"staged_1", "public"}},
		"by way of another name": {names: []string{"staged_1", "next", "public"}},
		"to a new name":          {names: []string{"staged_1", "people"}},
		"to one that was gone":   {names: []string{"staged_1", "public"}, wasGone: true},
		"and then dropped":       {names: []string{"staged_1", "public"}, madeAfresh: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, `{"replication_method": "LOG_BASED", "collections": {"staged*": {"exclude_fields": "secret"}}}`)
			p.Fill("public", 0, 3, 0)
			p.Fill("staged_0", 0, 1, 0)
			if p.run(); c.wasGone {
				p.Command(`{"drop": "public"}`)
				p.run()
			}
			p.Insert("staged_1", `{"_id": 1, "secret": "MARK"}`)
			for i, to := range c.names[1:] {
				p.Rename(c.names[i], to)
			}
			if c.madeAfresh {
				p.Command(`{"drop": "public"}`)
				p.Fill("public", 5, 1, 0)
				Lacks(t, p.run().Stdout, "MARK")
				return
			}
			for range 2 {
				Lacks(t, p.fails("staged_1", "entry of its own").Stdout, "MARK")
			}
		})
	}
}

func TestAnIncrementFromAnotherCollectionOfTheNameIsSwept(t *testing.T) {
	t.Parallel()
	for _, count := range []int{3, 300} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			p := setup(t, `{"emit_activate_version_messages": true, "filter_collections": "c"}`)
			p.Fill("c", 0, count, 0)
			p.Fill("stand_in", 1000, 2, 0)
			p.run()
			swap := func() {
				p.Rename("c", "away")
				p.Rename("stand_in", "c")
				p.Rename("away", "stand_in")
			}
			once := sync.OnceFunc(swap)
			p.onWrite = func([]byte) { once() }
			p.run()
			swap()
			p.mirrors("c")
		})
	}
}
