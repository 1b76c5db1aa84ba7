package main

import (
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

func TestMeltanoRunsTheTapIntoTheLoader(t *testing.T) {
	t.Parallel()
	for _, plugin := range []string{"tap-mongodb-cdc", "tap-mongodb-bulk"} {
		t.Run(plugin, func(t *testing.T) {
			w, db := newWarehouse(t), NewDatabase(t, OneNode(t))
			NeedsServers(t)
			project, err := testserver.NewMeltano(t.TempDir(), string(builtTap(t)))
			Check(t, err)
			Check(t, project.Use("target-postgres-fast", ours(t)))
			project.Configure("tap-mongodb", Object{"mongodb_connection_string": db.Cluster.URI, "database": db.Name(), "replication_method": "LOG_BASED"})
			// Meltano names the schema after the tap.
			delete(w.Config, "default_target_schema")
			project.Plugin(plugin)["load_schema"] = w.Schema
			project.Configure("target-postgres-fast", w.Config)
			run := func() string {
				cmd, err := project.Prepare("run", plugin, "target-postgres-fast")
				Check(t, err)
				log := start(t, cmd).finish().ok().stderr
				w.Mirrors(db, "c")
				return log
			}

			db.Fill("c", 0, 3000, 600)
			Lacks(t, run(), `"logger_name"`)
			db.Update("c", `{"_id": {"$lt": 10}}`, `{"$set": {"edited": 1.5}}`)
			db.Delete("c", `{"_id": 5}`)
			db.Insert("c", `{"_id": "new"}`)
			run()
			// The saved state has spared the other rows.
			w.Has(`select count(*) from c where _sdc_sync_started_at = (select max(_sdc_sync_started_at) from c)`, "11")
		})
	}
}
