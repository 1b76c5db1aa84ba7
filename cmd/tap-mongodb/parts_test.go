package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

// split returns the files of the parts, having had the loader make the tables.
func (l *load) split(count int) []string {
	l.t.Helper()
	folder := filepath.Join(l.t.TempDir(), "parts")
	out := l.tap("--split", fmt.Sprint(count), "--parts", folder).output()
	Equal(l.t, len(out.Messages), len(out.Of("SCHEMA"))+1)
	l.state = l.deliver(out.Stdout)
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	Equal(l.t, count, len(files))
	return files
}

func (l *load) part(file string) result { return execute(l.t, l.command(readFile(l.t, file))) }

// runPart loads a part, and saves the state that the loader confirms.
func (l *load) runPart(file string) *Output {
	l.t.Helper()
	out := l.part(file).output()
	Equal(l.t, 0, len(out.Of("ACTIVATE_VERSION")))
	Check(l.t, os.WriteFile(file, []byte(l.deliver(out.Stdout)), 0o600))
	return out
}

func (l *load) merge(files []string) {
	l.t.Helper()
	l.state = runTap(l.t, "--merge", "--parts", filepath.Dir(files[0])).ok().stdout
}

// pipe runs a part into the loader, and kills the tap after a time if that is not zero. The file gets what the loader printed.
func (l *load) pipe(file string, killAfter time.Duration) {
	tap, loader := l.command(readFile(l.t, file)), l.loaderCommand()
	var states strings.Builder
	loader.Stdout = &states
	startPiped(l.t, tap, loader)
	if killAfter > 0 {
		defer time.AfterFunc(killAfter, func() { _ = tap.Process.Kill() }).Stop()
	}
	if tapErr, loaderErr := tap.Wait(), loader.Wait(); killAfter == 0 && (tapErr != nil || loaderErr != nil) {
		l.t.Errorf("%s: the tap: %v; the loader: %v", file, tapErr, loaderErr)
	}
	if err := os.WriteFile(file, []byte(states.String()), 0o600); err != nil {
		l.t.Error(err)
	}
}

// Each round writes about half the oplog, so the load outlasts it.
func TestPartsThatAreKilledRepeatedAndLeftOutLoseNothing(t *testing.T) {
	t.Parallel()
	l, r := newLoadFrom(t, ownSmallOplog(t), fast, mirror), NewRandom(1)
	l.source.Fill("c", 0, 40_000, 1000)
	l.source.Insert("c", `{"_id": "1"}`, `{"_id": {"a": 1}}`, `{"_id": null}`)
	l.source.Fill("small", 0, 5, 0)
	first := l.source.OplogEnd(-1)
	for round := range 4 {
		files, stopWriting := l.split(4), l.write(round, 500)
		var parts sync.WaitGroup
		for i, fate := range r.Perm(4) {
			killAfter := time.Duration(1+r.IntN(150)) * time.Millisecond
			parts.Go(func() {
				switch file := files[i]; fate {
				case 0:
					l.pipe(file, killAfter)
				case 1:
					twin := filepath.Join(t.TempDir(), "twin.json")
					Check(t, os.WriteFile(twin, []byte(readFile(t, file)), 0o600))
					parts.Go(func() { l.pipe(twin, killAfter) })
					l.pipe(file, 0)
				case 2:
					Check(t, os.Remove(file))
				}
			})
		}
		parts.Wait()
		l.merge(files)
		if round < 2 {
			Equal(t, true, gjson.Get(l.state, "bookmarks.c.ranges.#").Int() > 0)
		}
		l.source.Fill("small", 100+400*round, 400, 900)
		stopWriting()
		// A slow target has the time run out at the catch-up's first scanned row.
		l.config["max_run_seconds"] = 3
		l.state = l.deliver(l.stalled(`"operation_type":null`, 3*time.Second))
		delete(l.config, "max_run_seconds")
	}
	Eventually(t, "the oplog has lost the load's start", func() bool { return l.source.OplogEnd(1).After(first) })
	Lacks(t, l.run().Log, "new snapshot")
	l.table.Mirrors(l.source, "c")
	l.table.Mirrors(l.source, "small")
}

func TestPartsShareEveryMethodAndEachSortOfID(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"LOG_BASED": mirror, "FULL_TABLE": `{"replication_method": "FULL_TABLE"}`, "INCREMENTAL": `{}`,
		"by a key": `{"collections": {"c": {"replication_key": "at"}}}`, "sharded": mirror,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, batches := OneNode, t.TempDir()
			if name == "sharded" {
				cluster = Sharded
			}
			l, r := newLoadFrom(t, cluster(t), fast, config), NewRandom(len(name))
			l.config["batch_config"] = Object{"encoding": Object{"format": "jsonl"}, "storage": Object{"root": batches}}
			if name == "sharded" {
				l.source.Split("c", "at")
			} else {
				l.source.Command(`{"create": "c", "collation": {"locale": "en", "strength": 2, "numericOrdering": true}}`)
			}
			for i := range 600 {
				id := Pick[any](r, i, fmt.Sprint(1000+i), fmt.Sprint(Pick(r, "a", "B", "é"), i), bson.NewObjectID(), bson.M{"n": i}, float64(i)+0.5)
				l.source.Insert("c", bson.M{"_id": id, "at": i - 300, "pad": strings.Repeat("x", 2000)})
			}
			l.source.Command(`{"create": "seen", "viewOn": "c", "pipeline": []}`)
			names := []string{"c", "seen"}
			for i := range 12 {
				names = append(names, fmt.Sprint("small", i))
				l.source.Fill(names[2+i], 0, 3, 0)
			}

			files := l.split(3)
			for _, file := range files {
				Contains(t, l.runPart(file).Stdout, `"BATCH","stream":"c"`)
			}
			l.table.Mirrors(l.source, "c")
			loaded, _ := filepath.Glob(filepath.Join(batches, "*"))
			l.merge(files)
			for _, message := range l.run().Of("BATCH") {
				Equal(t, "seen", message.Stream)
			}
			for _, name := range names {
				l.table.Mirrors(l.source, name)
			}
			left, _ := filepath.Glob(filepath.Join(batches, "*"))
			Equal(t, false, len(loaded) < 15 || slices.ContainsFunc(left, func(file string) bool { return slices.Contains(loaded, file) }))
		})
	}
}

// No loader here reads S3, so this judges by the objects.
func TestPartsOnS3RemoveOnlyTheirOwnFiles(t *testing.T) {
	l, server := newLoad(t, fast, mirror), S3(t)
	client, err := minio.New(server.Address, &minio.Options{Creds: credentials.NewStaticV4(testserver.S3Key, testserver.S3Secret, "")})
	Check(t, err)
	Check(t, client.MakeBucket(t.Context(), "parts", minio.MakeBucketOptions{}))
	rows := func() (count int) {
		for object := range client.ListObjectsIter(t.Context(), "parts", minio.ListObjectsOptions{Recursive: true}) {
			file, err := client.GetObject(t.Context(), "parts", object.Key, minio.GetObjectOptions{})
			Check(t, err)
			text, err := io.ReadAll(file)
			Check(t, err)
			count += strings.Count(string(text), "\n")
		}
		return count
	}
	l.config["batch_config"] = Object{"encoding": Object{"format": "jsonl"}, "storage": Object{"root": "s3://parts", "params": Object{
		"key": testserver.S3Key, "secret": testserver.S3Secret, "client_kwargs": Object{"endpoint_url": "http://" + server.Address},
	}}}
	l.source.Fill("c", 0, 600, 1000)
	files := l.split(3)
	run := func(file string) {
		lines := strings.Split(strings.TrimSpace(l.part(file).ok().stdout), "\n")
		Check(t, os.WriteFile(file, []byte(gjson.Get(lines[len(lines)-1], "value").Raw), 0o600))
	}
	run(files[0])
	first := rows()
	run(files[1])
	run(files[2])
	Equal(t, 600, rows())
	run(files[0])
	Equal(t, 600-first, rows())
	l.merge(files)
	Equal(t, 0, len(l.tap().output().Of("BATCH")))
	Equal(t, 0, rows())
}

func TestPartsAreAboutEqualOnSkewedDataAndAgreeOnTheColumns(t *testing.T) {
	l := newLoad(t, stock, inferred)
	documents := make([]any, 3000)
	for i := range documents {
		documents[i] = bson.M{"_id": i * i * i, "pad": strings.Repeat("x", 500+i/2700*10_000)}
	}
	l.source.Insert("c", documents...)
	files := l.split(4)
	l.source.Update("c", `{"_id": {"$in": [0, 8000000000]}}`, `{"$set": {"later": 1}}`)
	var sizes []int
	for _, file := range files {
		sizes = append(sizes, len(strings.Join(l.runPart(file).Column("pad"), "")))
	}
	Equal(t, true, slices.Max(sizes) < 4_500_000/4*5/4)
	l.merge(files)
	l.run()
	l.table.Has(`select count(*), sum(later), count(*) filter (where _overflow <> 'null') from c where _sdc_deleted_at is null`, "3000|2|0")
}

func TestWhatGoesWrongWithPartsGivesTheRightTableOrAClearError(t *testing.T) {
	t.Parallel()
	l := newLoadFrom(t, ownSmallOplog(t), fast, mirror)
	l.source.Fill("c", 0, 200, 1000)
	l.tap("--split", "2").fails(2, "need --parts")
	l.tap("--split", "0", "--parts", t.TempDir()).fails(2, "from 1 to 256")
	runTap(t, "--merge", "--parts", t.TempDir()).fails(2, "has no part-<number>.json")

	other, files := l.split(2), l.split(2)
	folder, second := filepath.Dir(files[0]), readFile(t, files[1])
	execute(t, l.command(second, "--split", "2", "--parts", t.TempDir())).fails(2, "merge it with the others first")
	for text, cause := range map[string]string{
		readFile(t, other[1]): "different splits", second[:len(second)/2]: "part-2.json", l.state: "go on from the state that --split printed", readFile(t, files[0]): "is part 1, as another",
		strings.Replace(second, `"version":1`, `"version":2`, 1): "another snapshot",
	} {
		Check(t, os.WriteFile(files[1], []byte(text), 0o600))
		runTap(t, "--merge", "--parts", folder).fails(2, cause)
	}
	// An empty state would begin a whole load, whose sweep would take the other parts' rows.
	Check(t, os.WriteFile(files[1], nil, 0o600))
	runTap(t, "--config", TempFile(t, "config.json", l.config), "--state", files[1]).fails(2, "holds no part")
	Check(t, os.WriteFile(files[1], []byte(second), 0o600))

	l.set(`{"json_mode": "canonical"}`)
	l.part(files[0]).fails(2, "since the split", "merge and split again")
	delete(l.config, "json_mode")
	l.runPart(files[0])

	// Without the key that makes it a part, a state still has every share.
	alone := l.tapFrom(strings.Replace(readFile(t, files[0]), `"part":{`, `"was":{`, 1))
	Equal(t, true, len(alone.Records()) > 50)

	l.source.Command(`{"drop": "c"}`)
	l.source.Fill("c", 1000, 100, 1000)
	Equal(t, 0, len(l.runPart(files[1]).Records()))
	l.merge(files)
	l.run()
	l.table.Mirrors(l.source, "c")

	l.state = ""
	files = l.split(2)
	l.runPart(files[0])
	l.source.RollOplog()
	l.merge(files)
	l.tap().fails(1, "on_history_lost")
	l.tap("--split", "2", "--parts", t.TempDir()).fails(1, "on_history_lost")
	l.set(`{"on_history_lost": "resnapshot"}`)
	l.source.Delete("c", `{"_id": 1000}`)
	files = l.split(2)
	Equal(t, 99, len(l.runPart(files[0]).Records())+len(l.runPart(files[1]).Records()))
	l.merge(files)
	l.run()
	l.table.Mirrors(l.source, "c")
}

func TestNoPartLoadsAMaskedCollectionThatHasReplacedAMirror(t *testing.T) {
	l := newLoad(t, fast, `{"replication_method": "LOG_BASED", "collections": {"staged*": {"exclude_fields": "secret"}}}`)
	l.source.Fill("c", 0, 3, 0)
	l.source.Fill("staged_0", 0, 1, 0)
	l.run()
	l.source.Insert("staged_1", `{"_id": 1, "secret": "MARK"}`)
	l.source.Rename("staged_1", "c")
	l.tap("--split", "2", "--parts", t.TempDir()).fails(1, "entry of its own")
}

func (l *load) tapFrom(state string) *Output { return execute(l.t, l.command(state)).output() }

func TestTheManualsStepsForOneMachineRun(t *testing.T) {
	l, folder := newLoad(t, fast, mirror), t.TempDir()
	l.source.Fill("c", 0, 500, 1000)
	for name, from := range map[string]string{
		"tap-mongodb": binary(t), stock: l.loader, "config.json": TempFile(t, "c", l.config), "target.json": TempFile(t, "t", l.table.Config),
	} {
		Check(t, os.Symlink(from, filepath.Join(folder, name)))
	}
	steps := func() result {
		cmd := exec.Command("bash", "-c", inManual(t, "(?s)```bash\n(.*?)```")["docs/parts.md"][0])
		cmd.Dir, cmd.Env = folder, append(os.Environ(), "PATH="+folder+":"+os.Getenv("PATH"))
		return execute(t, cmd)
	}
	Contains(t, steps().ok().stderr, "merged 8 parts; 0 streams have some of their scan left")
	l.table.Mirrors(l.source, "c")

	// A step that fails ends the script, and leaves the state as it was.
	saved := readFile(t, filepath.Join(folder, "state.json"))
	Check(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte("{"), 0o600))
	steps().fails(2, "config.json")
	Equal(t, saved, readFile(t, filepath.Join(folder, "state.json")))
}
