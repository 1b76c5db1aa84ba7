// Command bench times the tap beside the Python tap, MongoDB's own tools and a
// client that only drains the cursor, and whole loads into PostgreSQL beside other
// tools that do that job, on generated data. It prints Markdown.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"regexp"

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
	// records says to write the results into the manual.
	records bool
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
	record := flag.Bool("record", false, "write each table and chart that is made into the manual; -only then picks whole tables")
	flag.Parse()
	if *record && (*scale != 1 || *skip != "^$") {
		log.Fatal("-record takes neither -scale nor -skip, since the manual's tables name their sizes and contenders")
	}

	b := &bench{
		server: *server, only: regexp.MustCompile(*only), skip: regexp.MustCompile(*skip), scale: *scale, records: *record,
		folder: must(os.MkdirTemp("", "tap-mongodb-bench-")), tap: filepath.Join(testserver.Root(), "bin", "tap-mongodb"),
		loader: filepath.Join(testserver.Root(), "bin", fast),
	}
	defer os.RemoveAll(b.folder)
	if b.server == "" {
		cluster := must(testserver.ReplicaSet(1))
		defer cluster.Close()
		b.server = cluster.Nodes[0].Address
	}
	b.connect(b.server)

	// The idle runs come before the oplog grows, and the largest data comes last.
	for _, section := range []func(){
		b.idleRuns, b.lateInserts, b.changes, b.follow, b.features, b.awkwardWork, b.sharded, b.compression,
		b.followToPostgres, b.backlogToPostgres, b.firstLoads, b.smallRuns, b.shapesToPostgres, b.typedTables, b.scans, b.parts, b.verification,
	} {
		section()
	}
}

func (b *bench) connect(server string) {
	b.server, b.client = server, must(mongo.Connect(options.Client().ApplyURI(uri(server)).SetWriteConcern(writeconcern.W1())))
}

func uri(server string) string { return "mongodb://" + server + "/?directConnection=true" }
