package tap_test

import (
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestDocumentsThatVanishWithoutDeletesAreSwept(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*pipeline){
		"drop":        func(p *pipeline) { p.Command(`{"drop": "c"}`) },
		"rename away": func(p *pipeline) { p.Rename("c", "elsewhere") },
		"rename over": func(p *pipeline) { p.Rename("other", "c") },
		"$out":        func(p *pipeline) { p.Command(`{"aggregate": "other", "pipeline": [{"$out": "c"}], "cursor": {}}`) },
		"drop and recreate": func(p *pipeline) {
			p.Insert("c", `{"_id": 50}`)
			p.Command(`{"drop": "c"}`)
			p.Fill("c", 2, 3, 1)
		},
		"drop the database":              func(p *pipeline) { p.Command(`{"dropDatabase": 1}`) },
		"drop the database and recreate": func(p *pipeline) { p.Command(`{"dropDatabase": 1}`); p.Fill("c", 2, 3, 1) },
	} {
		for _, way := range []string{"catalog", "no catalog", "hiding pipeline", "follow"} {
			t.Run(name+"/"+way, func(t *testing.T) {
				p := setup(t, `{"replication_method": "LOG_BASED", "filter_collections": ["c"]}`)
				p.Fill("c", 0, 4, 0)
				p.Fill("other", 3, 4, 2)
				if way == "hiding pipeline" {
					p.set(`{"change_stream_pipeline": [{"$match": {"fullDocument.pad": {"$exists": true}}}, {"$project": {"fullDocument": 1}}]}`)
				}
				if way != "no catalog" {
					p.entry("c")
				}
				p.run()
				if way == "follow" {
					p.follow(func() { change(p) }, "c")
				} else {
					change(p)
					p.mirrors("c")
				}
				p.Insert("c", `{"_id": 99, "pad": ""}`)
				p.mirrors("c")
				p.emits()
			})
		}
	}
}

func TestAFullRefreshSweepsAndSurvivesAFailure(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "max_parallelism": 1}`)
	for _, name := range []string{"a", "b", "c"} {
		p.Fill(name, 0, 4, 0)
	}
	p.run()
	stored := JSON(string(p.state)).(Object)
	for _, name := range []string{"a", "b", "c"} {
		p.Delete(name, `{"_id": 1}`)
	}
	p.run()
	for _, name := range []string{"a", "b", "c"} {
		p.Delete(name, `{"_id": 2}`) // only the sweep can remove these
	}

	p.state = nil
	p.afterRecords(2, func() { p.stop() })
	p.fails("interrupted")
	// Meltano merges a full refresh's state over the old one.
	merge(stored, JSON(string(p.state)).(Object))
	Equal(t, JSON(string(p.state)), any(stored))
	out := p.mirrors("a", "b", "c")
	Equal(t, 3, len(out.Of("ACTIVATE_VERSION")))
}

func merge(into, from Object) {
	for key, value := range from {
		if inner, ok := value.(Object); ok && into[key] != nil {
			merge(into[key].(Object), inner)
		} else {
			into[key] = value
		}
	}
}

func TestADropIsSweptWhateverElseCallsForASnapshot(t *testing.T) {
	t.Parallel()
	for name, also := range map[string]func(*pipeline){
		"an id clash":           func(p *pipeline) { p.Insert("c", `{"_id": 2}`) },
		"a change of json_mode": func(p *pipeline) { p.set(`{"json_mode": "relaxed"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, logBased)
			p.Insert("c", `{"_id": "1"}`)
			p.entry("c")
			p.run()
			also(p)
			p.Command(`{"drop": "c"}`)
			p.mirrors("c")
		})
	}
}
