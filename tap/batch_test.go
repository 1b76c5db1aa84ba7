package tap_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

// toFiles turns batches on, and returns their folder.
func (p *pipeline) toFiles(encoding string, rows int) string {
	folder := p.t.TempDir()
	p.set(fmt.Sprintf(`{"batch_config": {"encoding": %s, "batch_size": %d, "storage": {"root": "file://%s"}}}`, encoding, rows, folder))
	return folder
}

const jsonl = `{"format": "jsonl"}`

func listFolder(t *testing.T, folder string) []string {
	names, err := filepath.Glob(filepath.Join(folder, "*"))
	Check(t, err)
	return names
}

func TestBatchRowsAreTheRecords(t *testing.T) {
	p := setup(t, `{"collections": {"*": {"filter": {"_id": {"$gte": 2}}, "exclude_fields": "pad"}},
		"stream_maps": {"*": {"double": "int(document._id * 2)"}, "odd": {"__source__": "*c", "__filter__": "document._id % 2"}}}`)
	p.Fill("a/../../b c", 0, 12, 1)
	p.Command(`{"create": "empty"}`)
	p.deselect("a/../../b c", "properties", "namespace")
	p.run()
	for _, compression := range []string{"none", "gzip"} {
		batched := p.fork(`{}`)
		folder := batched.toFiles(fmt.Sprintf(`{"format": "jsonl", "compression": %q}`, compression), 4)
		out := batched.run()
		Equal(t, p.target, batched.target)
		Equal(t, []any{0, "STATE"}, []any{len(out.Records()), out.Messages[len(out.Messages)-1].Type})
		for _, message := range out.Of("BATCH") {
			path := strings.TrimPrefix(message.Manifest[0], "file://")
			info, err := os.Stat(path)
			Check(t, err)
			Equal(t, []any{folder, os.FileMode(0o600), true}, []any{filepath.Dir(path), info.Mode(), len(ReadJSONL(t, message)) <= 4})
		}
	}
}

func TestBatchesAreSweptLikeRecords(t *testing.T) {
	p := setup(t, fullTable)
	p.toFiles(jsonl, 100)
	p.Fill("c", 0, 3, 0)
	p.run()
	p.Delete("c", `{"_id": 0}`)
	p.mirrors("c")
}

func TestADocumentDeletedWhileItsRowWaitsEndsDeleted(t *testing.T) {
	p := setup(t, logBased)
	p.toFiles(jsonl, 700)
	p.pace = everyStep
	p.Fill("c", 0, 3000, 0)
	// The rows from 700 on are fetched when the first file is announced.
	p.onWrite = func(lines []byte) {
		if strings.Contains(string(lines), `"BATCH"`) {
			p.Delete("c", `{"_id": {"$in": [5, 701, 1500]}}`)
			p.Update("c", `{"_id": {"$in": [6, 702, 2900]}}`, `{"$inc": {"edits": 1}}`)
		}
	}
	Equal(t, true, len(p.mirrors("c").Of("BATCH")) > 1)

	// A later snapshot must not overtake records that the target still holds.
	p.Fill("new", 0, 2, 0)
	p.Rename("new", "c")
	Equal(t, 0, len(p.mirrors("c").Of("BATCH")))
}

func TestFilesAreRemovedOnceTheStateProvesThemLoaded(t *testing.T) {
	p := setup(t, `{}`)
	folder := p.toFiles(jsonl, 2)
	p.Fill("c", 0, 6, 0)
	other := p.fork(`{}`)
	other.run()
	others := listFolder(t, folder)

	p.pace = everyStep
	out, err := p.extract()
	Check(t, err)
	// The target loaded two of the three files.
	p.load(out.Through(slices.IndexFunc(out.Messages, func(m Message) bool { return slices.Equal(m.Manifest, out.Of("BATCH")[2].Manifest) }) - 1))
	p.mirrors("c")
	Equal(t, len(others)+1+1, len(listFolder(t, folder)))
	p.run()
	Equal(t, slices.Sorted(slices.Values(append(others, strings.TrimPrefix(out.Of("BATCH")[2].Manifest[0], "file://")))), listFolder(t, folder))
}

// readColumnar returns the rows of the run's files as pyarrow reads them, and the first file's types.
func readColumnar(t *testing.T, out *Output) (rows []any, types Object) {
	NeedsServers(t)
	python, err := testserver.Tool("pyarrow-python")
	Check(t, err)
	arguments := []string{"../testdata/read_batches.py"}
	for _, message := range out.Of("BATCH") {
		arguments = append(arguments, strings.TrimPrefix(message.Manifest[0], "file://"))
	}
	text, err := exec.Command(python, arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	read := JSON(string(text)).(Object)
	return read["rows"].([]any), read["types"].(Object)
}

// withoutNulls drops a record's null columns and fields, since a struct cannot
// tell null from missing. Nor can a column declared as a number tell 1 from 1.0.
func withoutNulls(record Object, depth int) Object {
	kept := Object{}
	for name, value := range record {
		if inner, ok := value.(Object); ok && depth > 0 {
			value = withoutNulls(inner, depth-1)
		}
		if number, ok := value.(json.Number); ok && depth > 0 {
			exact, _ := new(big.Rat).SetString(number.String())
			value = exact.String()
		}
		if value != nil {
			kept[name] = value
		}
	}
	return kept
}

func TestArrowAndParquetHoldTheRecords(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{`{}`, `{"document_layout": "flat", "infer_schema": true}`} {
		p, random := newPipeline(t, OneNode(t), layout), NewRandom(9)
		for i := range 300 {
			var changing any = i
			if i > 150 {
				changing = Pick[any](random, "text", 0.5, int64(1)<<60, bson.A{1})
			}
			// The padding makes a file that is written in several steps.
			p.Insert("c", append(bson.D{
				{Key: "_id", Value: i}, {Key: "changing", Value: changing}, {Key: "at", Value: bson.DateTime(i * 500)}, {Key: "pad", Value: strings.Repeat("x", i*100)},
				{Key: "comma", Value: "2020-01-01T00:00:00,123000+00:00"}, {Key: "hour", Value: "2020-01-01T0:00:00.1230000+00:00"},
			}, random.Document(2, true)...))
		}
		p.entry("c")
		var want []string
		for _, record := range p.run().Records() {
			want = append(want, Fingerprint(withoutNulls(record, 1)))
		}
		for _, encoding := range []string{`{"format": "arrow"}`, `{"format": "parquet"}`, `{"format": "parquet", "compression": "gzip"}`} {
			batched := p.fork(`{}`)
			batched.toFiles(encoding, 280)
			out, err := batched.extract()
			Check(t, err)
			rows, _ := readColumnar(t, out)
			Equal(t, len(want), len(rows))
			for i, row := range rows {
				delete(row.(Object), "_sdc_table_version")
				Equal(t, want[i], Fingerprint(withoutNulls(row.(Object), 1)))
			}
		}
	}
}

func TestAParquetFileHoldsALargeValueOnce(t *testing.T) {
	p, large := setup(t, `{}`), strings.Repeat("a", 5<<20)
	p.Insert("c", bson.M{"_id": 1, "text": large})
	p.toFiles(`{"format": "parquet", "compression": "gzip"}`, 100)
	out, err := p.extract()
	Check(t, err)
	rows, _ := readColumnar(t, out)
	Equal(t, true, rows[0].(Object)["document"].(Object)["text"] == large)
	file, err := os.Stat(strings.TrimPrefix(out.Of("BATCH")[0].Manifest[0], "file://"))
	Check(t, err)
	Equal(t, true, file.Size() < 1<<20)
}

func TestArrowColumnsAreThoseOfThePythonTap(t *testing.T) {
	p := setup(t, `{}`)
	p.Insert("c", `{"text": "a", "int": 1, "long": {"$numberLong": "5"}, "double": 1.0, "flag": true, "at": {"$date": "2024-01-02T03:04:05Z"},
		"price": {"$numberDecimal": "1.5"}, "object": {"a": 1}, "list": [1], "none": null, "mixed": 1}`, `{"mixed": 0.5}`)
	p.toFiles(`{"format": "arrow"}`, 100)
	NeedsServers(t)
	python, err := testserver.Tool("python-tap")
	Check(t, err)
	compare := func(arguments ...string) {
		theirs, err := exec.Command(python, append(arguments, "--config", TempFile(t, "config.json", p.config))...).Output()
		Check(t, err)
		ours, err := p.extract()
		Check(t, err)
		wantRows, wantTypes := readColumnar(t, ParseOutput(t, theirs, ""))
		rows, types := readColumnar(t, ours)
		for _, oursAlone := range []string{"_overflow", "_sdc_table_version"} {
			delete(types, oursAlone)
			for _, row := range rows {
				delete(row.(Object), oursAlone)
			}
		}
		Equal(t, wantTypes, types)
		Equal(t, wantRows, rows)
	}
	compare()

	p.set(`{"document_layout": "flat"}`)
	p.declare(`{"text": {"type": ["string", "null"]}, "int": {"type": ["integer", "null"]}, "mixed": {"type": ["number", "null"]},
		"at": {"type": ["string", "null"], "format": "date-time"}, "list": {"type": ["array", "null"]}}`)
	p.entry("c").Schema = singer.ObjectSchema(p.entry("c").Schema.Properties().Without("_overflow"))
	compare("--catalog", TempFile(t, "catalog.json", p.catalog))
}

func TestBatchesGoToS3(t *testing.T) {
	p, server := setup(t, `{}`), S3(t)
	client, err := minio.New(server.Address, &minio.Options{Creds: credentials.NewStaticV4(testserver.S3Key, testserver.S3Secret, "")})
	Check(t, err)
	ctx := context.Background()
	Check(t, client.MakeBucket(ctx, "batches", minio.MakeBucketOptions{}))
	_, err = client.PutObject(ctx, "batches", "shop/daily/not-ours.jsonl", strings.NewReader("{}"), 2, minio.PutObjectOptions{})
	Check(t, err)
	storage := func(root, secret string) string {
		return fmt.Sprintf(`{"batch_config": {"encoding": {"format": "jsonl"}, "storage": {"root": %q, "prefix": "daily/x-",
			"params": {"key": %q, "secret": %q, "client_kwargs": {"endpoint_url": "http://%s"}}}}}`, root, testserver.S3Key, secret, server.Address)
	}
	p.set(storage("s3://batches/shop", testserver.S3Secret))
	p.Fill("c", 0, 3, 0)

	out, err := p.extract()
	Check(t, err)
	uri, local := &out.Of("BATCH")[0].Manifest[0], filepath.Join(t.TempDir(), "fetched")
	Contains(t, *uri, "s3://batches/shop/daily/x-tap-mongodb--c-")
	Check(t, client.FGetObject(ctx, "batches", strings.TrimPrefix(*uri, "s3://batches/"), local, minio.GetObjectOptions{}))
	*uri = local
	p.load(out)
	p.mirrors("c")
	var left []string
	for object := range client.ListObjectsIter(ctx, "batches", minio.ListObjectsOptions{Recursive: true}) {
		left = append(left, object.Key)
	}
	Equal(t, []string{"shop/daily/not-ours.jsonl"}, left)

	p.fork(storage("s3://elsewhere", testserver.S3Secret)).fails(`the bucket "elsewhere" does not exist`)
	p.fork(storage("s3://batches", "wrong")).fails("uploading", "storage.params")
}
