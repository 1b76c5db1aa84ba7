package tap_test

import (
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestEventsBeforeAFirstSnapshotAreNotSwept(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*pipeline){
		"a resumed first run": func(p *pipeline) {
			p.Fill("c", 0, 100, 0)
			out, err := p.extract()
			Check(p.t, err)
			p.load(firstState(out))
			p.Update("c", `{"_id": {"$lt": 40}}`, `{"$set": {"a": 1}}`)
		},
		"a collection that appears after its bookmark": func(p *pipeline) {
			p.Fill("c", 0, 1, 0)
			p.Fill("other", 0, 1, 0)
			p.entry("c")
			p.Command(`{"drop": "c"}`)
			p.run()
			p.Fill("c", 0, 100, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, `{"replication_method": "LOG_BASED", "emit_activate_version_messages": true}`)
			p.toFiles(jsonl, 30)
			prepare(p)
			Equal(t, true, len(p.mirrors("c").Of("BATCH")) > 0)
		})
	}
}

func TestEventsBeforeADropAreSweptByEveryTarget(t *testing.T) {
	t.Parallel()
	for name, habits := range map[string]Habits{"target-postgres": TargetPostgres, "generic": GenericSQL, "in order": InOrder} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, logBased)
			p.target.Habits = habits
			p.Fill("c", 0, 2, 0)
			p.entry("c")
			p.afterRecords(0, func() {
				p.Fill("new", 10, 2, 0)
				p.Fill("c", 2, 2, 0)
				p.Rename("new", "c")
				p.Fill("c", 20, 2, 0)
			})
			p.run()
			p.mirrors("c")
			Equal(t, 0, len(p.run().Of("ACTIVATE_VERSION")))
		})
	}
}

func TestAFullRefreshSweepsRowsThatHadNoSnapshot(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"INCREMENTAL": `{}`, "in files": `{}`, "changes only": `{"replication_method": "LOG_BASED", "initial_snapshot": false}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, config)
			p.target.Habits = GenericSQL
			if name == "in files" {
				p.toFiles(jsonl, 10)
			}
			p.Command(`{"create": "c"}`)
			p.run()
			p.Fill("c", 0, 3, 0)
			p.run()
			p.Delete("c", `{"_id": 1}`)
			p.state = nil
			p.set(`{"emit_activate_version_messages": true, "initial_snapshot": true}`)
			p.mirrors("c")
		})
	}
}
