package batch

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// maxCells bounds a file of sparse rows, whose nulls take room too.
const maxCells = 1 << 20

// table is an Arrow or Parquet file. It holds its rows until the end, when their types are known.
type table struct {
	out      *bufio.Writer
	encoding singer.Encoding
	root     column
	structs  []*column
	rows     int
}

func newTable(out io.Writer, config *Config, schema singer.Schema) *table {
	t := &table{out: bufio.NewWriter(out), encoding: config.Encoding, root: column{byName: map[string]*column{}}}
	for _, property := range schema.Properties() {
		c := t.root.field(property.Name)
		if c.declared = singer.Schema(property.Value); slices.Contains(config.Microseconds, c.name) {
			c.unit = arrow.Microsecond
		}
		if slices.Contains(config.Structs, c.name) && c.declared.Allows("object") {
			c.isStruct, c.byName, t.structs = true, map[string]*column{}, append(t.structs, c)
		}
	}
	return t
}

func (t *table) add(row []byte) error {
	for name, value := range gjson.Parse(string(row)).ForEach {
		// A column outside the schema would be dropped from a RECORD too.
		if c := t.root.byName[name.Str]; c != nil && (len(c.rows) == 0 || c.rows[len(c.rows)-1] != int32(t.rows)) {
			c.add(int32(t.rows), value)
		}
	}
	t.rows++
	return nil
}

func (t *table) full() bool {
	columns := len(t.root.fields)
	for _, c := range t.structs {
		columns += len(c.fields)
	}
	return t.rows*columns >= maxCells
}

func (t *table) end() error {
	schema := arrow.NewSchema(arrowFields(t.root.fields), nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for i, c := range t.root.fields {
		c.fill(builder.Field(i), t.rows)
	}
	t.root, t.structs = column{}, nil

	var writer interface {
		Write(arrow.RecordBatch) error
		Close() error
	}
	var err error
	if t.encoding.Format == "arrow" {
		writer, err = ipc.NewFileWriter(t.out, ipc.WithSchema(schema))
	} else {
		codec := compress.Codecs.Uncompressed
		if t.encoding.Compression == "gzip" {
			codec = compress.Codecs.Gzip
		}
		writer, err = pqarrow.NewFileWriter(schema, t.out, parquet.NewWriterProperties(parquet.WithCompression(codec)), pqarrow.DefaultWriterProps())
	}
	if err != nil {
		return err
	}
	return errors.Join(writer.Write(builder.NewRecordBatch()), writer.Close(), t.out.Flush())
}
