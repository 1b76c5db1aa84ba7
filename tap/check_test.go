package tap_test

import (
	"bytes"
	"fmt"
	"testing"

	"tap-mongodb/singer/logging"

	"tap-mongodb/tap/config"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
	. "tap-mongodb/tap/taptest"
)

func TestCheckReportsOnEachStream(t *testing.T) {
	p := setup(t, `{"collections": {"broken": {"filter": {"a": {"$nonsense": 1}}}}}`)
	p.Fill("fine", 0, 1200, 10)
	p.Fill("broken", 0, 1, 0)
	report, err := p.check()
	Contains(t, fmt.Sprint(report, err), "ok    connection", "replica set rs", "no state was given", "meltano state get",
		"readable by INCREMENTAL; 1,200 documents, ", "FAIL  broken", "$nonsense", "LOG_BASED is possible", "found 1 to mend")

	standalone := newPipeline(t, Standalone(t), logBased)
	standalone.Fill("c", 0, 1, 0)
	report, err = standalone.check()
	Contains(t, fmt.Sprint(report, err), "standalone server", "FAIL  c", "--replSet", "to mend")
}

func (p *pipeline) check() (string, error) {
	settings, err := config.Load([]string{TempFile(p.t, "config.json", p.config)})
	Check(p.t, err)
	var state *singer.State
	if p.state != nil {
		state, err = singer.ParseState(p.state)
		Check(p.t, err)
	}
	var report bytes.Buffer
	log := logging.NewLog(&report, tap.Name, config.EnvPrefix)
	found, err := tap.Diagnose(p.t.Context(), settings, p.catalog, state, log)
	Check(p.t, found.WriteText(&report))
	return report.String(), err
}
