package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// A contender runs up to maxRuns times, and stops once it has had runBudget.
const (
	maxRuns   = 5
	runBudget = 10 * time.Second
)

// usage is what one run took. The zero value is a contender that did not run.
type usage struct {
	Wall, CPU time.Duration
	PeakBytes int64
	failure   string
}

func (u usage) String() string {
	if u.Wall == 0 {
		return cmp.Or(u.failure, "–")
	}
	return fmt.Sprintf("%s / %s / %d", seconds(u.Wall), seconds(u.CPU), u.PeakBytes/1e6)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3g", d.Seconds()) }

// ratio returns how many times longer a took than b.
func ratio(a, b usage) string {
	if a.Wall == 0 || b.Wall == 0 {
		return "–"
	}
	times := float64(a.Wall) / float64(b.Wall)
	if times >= 100 {
		return fmt.Sprintf("%.0fx", times)
	}
	return fmt.Sprintf("%.3gx", times)
}

// contender is a program, and how to tell that it did the whole job.
type contender struct {
	name    string
	command []string
	// marker stands at least want times in its output.
	marker string
	want   int
	stall  time.Duration // before the output is read
	// prepare, if set, makes the command afresh for each run.
	prepare func() *exec.Cmd
	// verify, if set, checks each run's work and clears it away.
	verify func()
	// once is for a baseline that is too slow to repeat.
	once bool
	// saveTo, if set, is a file for its output. fails says that it is to exit with an error.
	saveTo string
	fails  bool
}

// time returns the medians of a contender's runs.
func (b *bench) time(c contender) usage {
	if b.skip.MatchString(c.name) {
		return usage{}
	}
	var runs []usage
	for spent := time.Duration(0); len(runs) < maxRuns && (spent < runBudget || len(runs) == 2); spent += runs[len(runs)-1].Wall {
		run := c.run()
		if run.failure != "" || c.once {
			return run
		}
		runs = append(runs, run)
	}
	median := func(of func(usage) int64) int64 {
		slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(of(a), of(b)) })
		return of(runs[len(runs)/2])
	}
	return usage{
		Wall:      time.Duration(median(func(u usage) int64 { return int64(u.Wall) })),
		CPU:       time.Duration(median(func(u usage) int64 { return int64(u.CPU) })),
		PeakBytes: median(func(u usage) int64 { return u.PeakBytes }),
	}
}

func (c contender) run() (taken usage) {
	inner := &exec.Cmd{Args: c.command}
	if c.prepare != nil {
		inner = c.prepare()
	}
	cmd := exec.Command(must(os.Executable()), append([]string{"measure"}, inner.Args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = inner.Dir, inner.Env, &stderr
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	time.Sleep(c.stall)
	var output io.Reader = stdout
	if c.saveTo != "" {
		file := must(os.Create(c.saveTo))
		defer file.Close()
		output = io.TeeReader(stdout, file)
	}
	found := count(output, []byte(c.marker))
	failed := cmd.Wait()

	report := stderr.Bytes()[bytes.LastIndexByte(stderr.Bytes(), '\n')+1:]
	switch {
	case c.name != python && ((failed != nil) != c.fails || found < c.want):
		log.Panicf("%s gave %d of %d (%v):\n%s", c.name, found, c.want, failed, stderr.Bytes()[max(0, stderr.Len()-3000):])
	case failed != nil && !c.fails:
		return usage{failure: "crashes"}
	case found < c.want:
		return usage{failure: "loses documents"}
	}
	if c.verify != nil {
		c.verify()
	}
	check(json.Unmarshal(report, &taken))
	return taken
}

// count reads all the output, and counts a marker, if there is one.
func count(from io.Reader, marker []byte) (found int) {
	buffer, kept := make([]byte, 256<<10), 0
	for {
		n, err := from.Read(buffer[kept:])
		n += kept
		if len(marker) > 0 {
			found += bytes.Count(buffer[:n], marker)
			kept = copy(buffer, buffer[max(0, n-len(marker)+1):n])
		}
		if err != nil {
			return found
		}
	}
}

// helpers are this program's other roles, as its own child.
var helpers = map[string]func(arguments []string){"measure": measure, "drain": drain, "copy": copyFiles}

// pipeWord stands between the two commands of a pipeline.
const pipeWord = "|"

// startPipeline starts a command, or two with a pipe between them.
func startPipeline(words []string, stdout io.Writer) (started []*exec.Cmd) {
	var stdin *os.File
	if at := slices.Index(words, pipeWord); at >= 0 {
		reading, writing, err := os.Pipe()
		check(err)
		defer reading.Close()
		defer writing.Close()
		started, stdin, words = startPipeline(words[:at], writing), reading, words[at+1:]
	}
	cmd := exec.Command(words[0], words[1:]...)
	if cmd.Stdout, cmd.Stderr = stdout, os.Stderr; stdin != nil {
		cmd.Stdin = stdin
	}
	check(cmd.Start())
	return append(started, cmd)
}

// measure runs a pipeline, and ends stderr with its usage, where the memory is
// its last command's. A child's peak memory starts at its parent's, so the
// parent must be a fresh, small process.
func measure(words []string) {
	var taken usage
	var failed error
	start := time.Now()
	for _, cmd := range startPipeline(words, os.Stdout) {
		failed = cmp.Or(failed, cmd.Wait())
		taken.Wall, taken.CPU = time.Since(start), taken.CPU+cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
		taken.PeakBytes = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	}
	if runtime.GOOS == "linux" {
		taken.PeakBytes *= 1024
	}
	fmt.Fprintf(os.Stderr, "\n%s", must(json.Marshal(taken)))
	if failed != nil {
		os.Exit(1)
	}
}

// drain reads every collection of a database in _id order, or a number of its
// change events after a token, with the driver's defaults. It drops what it reads.
func drain(arguments []string) {
	db := must(mongo.Connect(options.Client().ApplyURI(arguments[0]))).Database(arguments[1])
	if len(arguments) > 2 {
		changes := must(db.Watch(ctx, bson.A{}, options.ChangeStream().SetFullDocument(options.UpdateLookup).SetStartAfter(bson.M{"_data": arguments[2]})))
		for left := must(strconv.Atoi(arguments[3])); left > 0 && changes.Next(ctx); left-- {
			continue
		}
		check(changes.Err())
		return
	}
	for _, name := range must(db.ListCollectionNames(ctx, bson.M{})) {
		documents := must(db.Collection(name).Find(ctx, bson.M{}, options.Find().SetSort(bson.M{"_id": 1})))
		for documents.Next(ctx) {
			continue
		}
		check(documents.Err())
	}
}
