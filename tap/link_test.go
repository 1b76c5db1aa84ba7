package tap_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

// impatient has the tap look into a silence after one second.
const impatient = "socketTimeoutMS=1000"

// addOptions adds to the connection string.
func (p *pipeline) addOptions(options string) {
	p.config["mongodb_connection_string"] = fmt.Sprint(p.config["mongodb_connection_string"], "&", options)
}

// failing is a server for the tests that set failCommand, of which a server has
// only one. They do not run in parallel.
var failing = Shared(func() (*testserver.Cluster, error) { return testserver.ReplicaSet(1) })

// failCommand sets the failpoint for the tap's connections, until the test ends.
func (p *pipeline) failCommand(mode, data string) {
	p.Admin(fmt.Sprintf(`{"configureFailPoint": "failCommand", "mode": %s, "data": {"appName": "tap-mongodb", %s}}`, mode, data))
	p.t.Cleanup(func() { p.Admin(`{"configureFailPoint": "failCommand", "mode": "off"}`) })
}

func TestAScanGoesOnWhenItsConnectionsFreeze(t *testing.T) {
	p := setup(t, fullTable)
	proxy := p.behindProxy(testserver.Link{})
	p.addOptions(impatient + "&minPoolSize=20")
	p.Fill("c", 0, 5000, 1000)
	p.afterRecords(100, proxy.Freeze)
	Contains(t, p.mirrors("c").Log, p.Name()+".c: trying again", "fell silent")
}

func TestFollowGoesOnWhenItsConnectionsFreeze(t *testing.T) {
	p := setup(t, logBased)
	proxy := p.behindProxy(testserver.Link{})
	p.addOptions(impatient)
	p.Fill("c", 0, 2, 0)
	p.run()
	p.Insert("c", `{"_id": "before"}`)
	p.set(`{"follow": true}`)
	p.onWrite = func(lines []byte) {
		if strings.Contains(string(lines), `"before"`) {
			time.AfterFunc(300*time.Millisecond, func() {
				proxy.Freeze()
				p.Insert("c", `{"_id": "after"}`)
			})
		} else if strings.Contains(string(lines), `"after"`) {
			p.stop()
		}
	}
	Contains(t, p.mirrors("c").Log, "the change stream of "+p.Name(), "fell silent")
}

func TestAReplyThatStopsHalfwayIsAskedForAgain(t *testing.T) {
	p := setup(t, fullTable)
	proxy := p.behindProxy(testserver.Link{})
	p.addOptions(impatient)
	p.Fill("c", 0, 1, 2<<20)
	proxy.FreezeAfter(1 << 20)
	Contains(t, p.mirrors("c").Log, "fell silent")
}

func TestAReplyMayTrickle(t *testing.T) {
	p := setup(t, fullTable)
	p.behindProxy(testserver.Link{Megabits: 8})
	p.addOptions(impatient)
	p.Fill("c", 0, 1, 4<<20)
	Lacks(t, p.mirrors("c").Log, "trying again")
}

func TestALiveQueryMayBeSilentForLong(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *pipeline{
		"with only the read role": func(t *testing.T) *pipeline { return secure(t, fullTable) },
		"through mongos":          func(t *testing.T) *pipeline { return newPipeline(t, Sharded(t), fullTable) },
		"on a secondary": func(t *testing.T) *pipeline {
			p := newPipeline(t, ThreeNodes(t), fullTable)
			p.addOptions("readPreference=secondary")
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t)
			p.addOptions(impatient)
			// One document holds up the find, and another a getMore.
			p.Fill("slow", 0, 300, 0)
			p.set(`{"filter_collections": ["slow"], "collections": {"slow": {"filter": {"$where": "this._id % 250 != 10 || sleep(2500) || true"}}}}`)
			Lacks(t, p.mirrors("slow").Log, "fell silent")
		})
	}
}

func TestTheBoundGrowsWhereTheServerCannotBeAsked(t *testing.T) {
	p := newPipeline(t, failing(t), fullTable)
	proxy := p.behindProxy(testserver.Link{})
	p.addOptions("socketTimeoutMS=300")
	p.Fill("c", 0, 1, 0)
	p.failCommand(`"alwaysOn"`, `"failCommands": ["aggregate"], "errorCode": 115`)
	p.fork(`{"collections": {"c": {"filter": {"$where": "sleep(1000) || true"}}}}`).mirrors("c")

	p.Fill("c", 1, 1, 2<<20)
	proxy.FreezeAfter(1 << 20)
	Contains(t, p.mirrors("c").Log, "cannot tell whether")
}

func TestAFrozenSSHHostIsDialledAgain(t *testing.T) {
	p := setup(t, fullTable)
	host, err := testserver.StartSSH(p.Cluster.Nodes[0].Address)
	Check(t, err)
	defer host.Close()
	p.config["ssh_tunnel"] = host.Setting()
	p.addOptions("socketTimeoutMS=3000")
	p.Fill("c", 0, 5000, 1000)
	p.afterRecords(100, host.Freeze)
	log := p.mirrors("c").Log
	Contains(t, log, "trying again after: ssh_tunnel: "+host.Address+" was silent")
	Lacks(t, log, "MongoDB")
}

func TestPassingErrorsAreRetried(t *testing.T) {
	p := newPipeline(t, failing(t), logBased)
	p.Fill("c", 0, 300, 0)
	failures := []string{`"errorCode": 2, "errorLabels": ["SystemOverloadedError"]`}
	for _, code := range []int{143, 402, 407, 453, 462, 16500, 91331, 10045600} {
		failures = append(failures, fmt.Sprintf(`"errorCode": %d, "errorLabels": []`, code))
	}
	for _, failure := range failures {
		for _, command := range []string{"getMore", "aggregate"} {
			p.failCommand(`{"times": 1}`, fmt.Sprintf(`"failCommands": [%q], %s`, command, failure))
			Contains(t, p.fork(`{}`).mirrors("c").Log, "trying again")
		}
	}
	p.failCommand(`"alwaysOn"`, `"failCommands": ["getMore"], "errorCode": 292`)
	Lacks(t, p.fork(fullTable).fails("QueryExceededMemoryLimit").Log, "trying again")
}

func TestTimeoutMSIsNamedAndCutsNothingShort(t *testing.T) {
	p := setup(t, logBased)
	p.addOptions("timeoutMS=5000")
	p.Fill("c", 0, 300, 0)
	report, err := p.check()
	Check(t, err)
	Contains(t, report, "change streams work")
	Contains(t, p.mirrors("c").Log, "not used", "timeoutMS")
}

func TestAUserOfOneCollectionSeesWhatIsWrongWithAFilter(t *testing.T) {
	t.Parallel()
	p := secure(t, `{"collections": {"c": {"filter": {"a": {"$nope": 1}}}}}`)
	p.Admin(`{"createRole": "$DB", "roles": [], "privileges": [{"resource": {"db": "$DB", "collection": "c"}, "actions": ["find"]}]}`)
	p.Admin(`{"updateUser": "$DB", "roles": ["$DB"]}`)
	if p.AtLeast(6) {
		p.fails("unknown operator: $nope")
	} else { // it has no $documents to try the filter on
		p.fails("BadValue", "Check that any filter")
	}
}

func TestNoServerErrorQuotesADocument(t *testing.T) {
	t.Parallel()
	const toInt = `{"$expr": {"$gt": [{"$toInt": "$pw"}, 0]}}`
	for name, cluster := range map[string]func(testing.TB) *testserver.Cluster{"a replica set": OneNode, "mongos": Sharded} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, cluster(t), `{"replication_method": "FULL_TABLE", "filter_collections": ["c"]}`)
			if name == "mongos" {
				p.Shard("c", "_id")
			}
			hides := func(attempt *pipeline) {
				t.Helper()
				report, _ := attempt.check()
				out, err := attempt.try()
				Contains(t, fmt.Sprint(err), "ConversionFailure", "left out")
				Lacks(t, fmt.Sprint(report, out.Log, err), "hunter2")
			}
			watching := p.fork(`{"replication_method": "LOG_BASED", "change_stream_pipeline": [{"$addFields": {"n": {"$toInt": "$fullDocument.pw"}}}]}`)
			p.Insert("c", `{"_id": -1, "pw": "1"}`)
			watching.run()
			p.Insert("c", `{"_id": 1, "pw": "hunter2"}`)
			hides(watching)
			hides(p.fork(`{"collections": {"c": {"exclude_fields": ["pw"], "filter": ` + toInt + `}}}`))
			// A mongos runs the stages after $group itself, and does not mark their errors.
			p.Command(`{"create": "v", "viewOn": "c", "pipeline": [{"$group": {"_id": "$pw"}}, {"$project": {"_id": {"$toInt": "$_id"}}}]}`)
			hides(p.fork(`{"filter_collections": ["v"]}`))

			p.fork(`{"collections": {"c": {"filter": {"pw": {"$nope": 1}}}}}`).fails("unknown operator: $nope")
			p.fork(`{"collections": {"c": {"filter": {"$expr": {"$eq": ["$pw", {"$toInt": "typo"}]}}}}}`).fails("'typo'")
			p.fork(`{"replication_method": "LOG_BASED", "change_stream_pipeline": [{"$match": {"a": {"$nope": 1}}}]}`).fails("unknown operator: $nope")
		})
	}
}
