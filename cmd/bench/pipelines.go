package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"

	"tap-mongodb/tap/testserver"
)

// pipelines times whole first loads by `meltano run`, each into a new schema.
func (b *bench) pipelines() {
	t := b.table("Meltano to Postgres, a first load of 200,000 documents", "Pipeline", "Took", "Python's default ÷ this")
	var standard usage
	for _, pipeline := range []struct {
		name, contender, plugin string
		useCopy                 bool
		settings                object
	}{
		{"Python tap, default settings", python, "tap-mongodb", false, nil},
		{"Python tap, gzip jsonl batches, use_copy", python, "tap-mongodb", true, object{"batch_config": object{
			"encoding": object{"format": "jsonl", "compression": "gzip"}, "storage": object{"root": "file://" + b.folder},
		}}},
		{"tap-mongodb, use_copy", "tap", "tap-mongodb", true, nil},
		{"tap-mongodb-bulk, use_copy", "tap", "tap-mongodb-bulk", true, nil},
	} {
		if !t.wants(pipeline.name) || b.skip.MatchString(pipeline.contender) {
			continue
		}
		j, postgres := b.load(b.orders(200_000)), must(testserver.StartPostgres())
		program, runs := map[string]string{python: "python-tap", "tap": b.tap}[pipeline.contender], 0
		taken := b.time(contender{name: "meltano", prepare: func() *exec.Cmd {
			runs++
			project := must(testserver.NewMeltano(must(os.MkdirTemp(b.folder, "")), program))
			project.Configure("tap-mongodb", j.config(pipeline.settings))
			project.Configure("target-postgres", postgres.TargetConfig(fmt.Sprint("run", runs)))
			project.Configure("target-postgres", object{"use_copy": pipeline.useCopy})
			check(must(project.Prepare("state", "list")).Run()) // this creates the project's database
			return must(project.Prepare("run", pipeline.plugin, "target-postgres"))
		}})
		connection, rows := must(postgres.Connect(ctx)), 0
		check(connection.QueryRow(ctx, "select count(*) from run1.c0 where _sdc_deleted_at is null").Scan(&rows))
		check(connection.Close(ctx))
		postgres.Close()
		if rows != j.lines {
			log.Panicf("%s loaded %d of %d rows", pipeline.name, rows, j.lines)
		}
		if pipeline.contender == python && !pipeline.useCopy {
			standard = taken
		}
		t.row(pipeline.name, taken, ratio(standard, taken))
	}
}
