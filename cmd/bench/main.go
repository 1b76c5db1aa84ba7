// Command bench times the tap beside the Python tap, MongoDB's own tools and a
// client that only drains the cursor, and whole loads into PostgreSQL beside other
// tools that do that job, on generated data. It prints Markdown.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"

	"github.com/dustin/go-humanize"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"tap-mongodb/tap/testserver"
)

// bench is what the scenarios share.
type bench struct {
	server string // host:port
	client *mongo.Client
	folder string
	tap    string
	loader string
	only   *regexp.Regexp
	skip   *regexp.Regexp
	scale  float64
	// scanBars and loadBars are for the two charts.
	scanBars, loadBars []bar
}

var ctx = context.Background()

// must ends the benchmark, by way of its deferred clean-ups.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func main() {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		helpers[os.Args[1]](os.Args[2:])
		return
	}
	only := flag.String("only", "", "run only the scenarios whose section/name matches this regular expression")
	skip := flag.String("skip", "^$", "leave out the contenders that match this regular expression")
	scale := flag.Float64("scale", 1, "multiply the number of documents")
	server := flag.String("server", "", "host:port of a throwaway one-node replica set that keeps the data between runs")
	chart := flag.String("chart", "", "write an SVG of the scans to this file")
	loadChart := flag.String("load-chart", "", "write an SVG of the first loads into PostgreSQL to this file")
	flag.Parse()

	b := &bench{
		server: *server, only: regexp.MustCompile(*only), skip: regexp.MustCompile(*skip), scale: *scale,
		folder: must(os.MkdirTemp("", "tap-mongodb-bench-")), tap: filepath.Join(testserver.Root(), "bin", "tap-mongodb"),
		loader: filepath.Join(testserver.Root(), "bin", fast),
	}
	defer os.RemoveAll(b.folder)
	if b.server == "" {
		cluster := must(testserver.ReplicaSet(1))
		defer cluster.Close()
		b.server = cluster.Nodes[0].Address
	}
	b.client = must(mongo.Connect(options.Client().ApplyURI(uri(b.server)).SetWriteConcern(writeconcern.W1())))

	// The idle runs come before the oplog grows, and the largest data comes last.
	for _, section := range []func(){
		b.idleRuns, b.lateInserts, b.changes, b.follow, b.features, b.typedTables, b.compression,
		b.followToPostgres, b.backlogToPostgres, b.firstLoads, b.shapesToPostgres, b.verification, b.parts, b.scans,
	} {
		section()
	}
	if *chart != "" {
		check(os.WriteFile(*chart, drawChart("Scans into a pipe: times as fast as the Python tap", "%.0fx", b.scanBars), 0o644))
	}
	if *loadChart != "" {
		title := humanize.Comma(int64(b.scaled(firstLoadDocuments))) + " documents of 1 KB: seconds until they are committed in PostgreSQL"
		check(os.WriteFile(*loadChart, drawChart(title, "%.1f s", b.loadBars), 0o644))
	}
}

func uri(server string) string { return "mongodb://" + server + "/?directConnection=true" }

// table prints its heading before its first row, so an unwanted section stays silent.
type table struct {
	*bench
	section, heading string
}

func (b *bench) table(section string, columns ...string) *table {
	heading, rule := fmt.Sprintf("\n### %s\n\n|", section), "|"
	for _, column := range columns {
		heading, rule = heading+" "+column+" |", rule+"---|"
	}
	return &table{b, section, heading + "\n" + rule + "\n"}
}

func (t *table) wants(name string) bool { return t.only.MatchString(t.section + "/" + name) }

func (t *table) row(cells ...any) {
	fmt.Print(t.heading, "|")
	for _, cell := range cells {
		fmt.Print(" ", cell, " |")
	}
	fmt.Println()
	t.heading = ""
}
