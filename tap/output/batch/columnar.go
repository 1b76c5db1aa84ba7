package batch

import (
	"bufio"
	"io"
	"slices"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
)

// maxCells bounds a file of sparse rows, whose nulls take room too.
const maxCells = 1 << 20

// columnar is an Arrow or Parquet file. It holds its rows until the end, when their types are known.
type columnar struct {
	out      *bufio.Writer
	encoding singer.Encoding
	root     column
	structs  []*column
	rows     int
}

func newColumnar(out io.Writer, config *Config, schema singer.Schema) *columnar {
	t := &columnar{out: bufio.NewWriter(out), encoding: config.Encoding, root: column{byName: map[string]*column{}}}
	for _, property := range schema.Properties() {
		c := t.root.field(property.Name)
		c.declared, c.seen.Microseconds = singer.Schema(property.Value), slices.Contains(config.Microseconds, c.name)
		if slices.Contains(config.Structs, c.name) && c.declared.Allows("object") {
			c.isStruct, c.byName, t.structs = true, map[string]*column{}, append(t.structs, c)
		}
	}
	return t
}

func (t *columnar) add(row []byte) error {
	for name, value := range gjson.Parse(string(row)).ForEach {
		// A column outside the schema would be dropped from a RECORD too.
		if c := t.root.byName[name.Str]; c != nil && (len(c.rows) == 0 || c.rows[len(c.rows)-1] != int32(t.rows)) {
			c.add(int32(t.rows), value)
		}
	}
	t.rows++
	return nil
}

func (t *columnar) full() bool {
	columns := len(t.root.fields)
	for _, c := range t.structs {
		columns += len(c.fields)
	}
	return t.rows*columns >= maxCells
}

func (t *columnar) end() (err error) {
	columns := t.root.fields
	t.root, t.structs = column{}, nil // the file may wait for a slow target
	for _, c := range columns {
		c.settle()
	}
	if t.encoding.Format == "arrow" {
		err = writeArrow(t.out, columns, t.rows)
	} else {
		err = writeParquet(t.out, columns, t.rows, t.encoding.Compression == "gzip")
	}
	if err != nil {
		return err
	}
	return t.out.Flush()
}
