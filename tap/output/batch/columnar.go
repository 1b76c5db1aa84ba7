package batch

import (
	"bufio"
	"io"
	"slices"
	"sync"

	"tap-mongodb/singer"
)

// maxCells bounds a file of sparse rows, whose nulls take room too.
const maxCells = 1 << 20

// spareTexts saves each file the growing of a buffer of many megabytes.
var spareTexts = sync.Pool{New: func() any { return new([]byte) }}

// columnar is an Arrow or Parquet file. It holds its rows until the end, when their types are known.
type columnar struct {
	out      *bufio.Writer
	encoding singer.Encoding
	text     *[]byte // the rows, in JSON
	root     column
	structs  []*column
	rows     int
}

func newColumnar(out io.Writer, config *Config, schema singer.Schema) *columnar {
	t := &columnar{out: bufio.NewWriterSize(out, 64<<10), encoding: config.Encoding, root: column{byName: map[string]*column{}}}
	t.text = spareTexts.Get().(*[]byte)
	for _, property := range schema.Properties() {
		c := t.root.addField(property.Name)
		c.declared, c.seen.Microseconds = singer.Schema(property.Value), slices.Contains(config.Microseconds, c.name)
		if slices.Contains(config.Structs, c.name) && c.declared.Allows("object") {
			c.isStruct, c.byName, t.structs = true, map[string]*column{}, append(t.structs, c)
		}
	}
	return t
}

func (t *columnar) add(row []byte) error {
	start, previous := len(*t.text), &t.root
	if start > 1<<20 {
		*t.text = slices.Grow(*t.text, max(len(row), maxFileBytes+1<<16-start))
	}
	*t.text = append(*t.text, row...)
	singer.WalkObject(row, func(name []byte, at int) int {
		// A column outside the schema would be dropped from a RECORD too.
		if c := t.root.find(name, previous); c != nil && !c.has(int32(t.rows)) {
			previous = c
			return c.add(int32(t.rows), *t.text, start+at)
		}
		return len(singer.FirstValue(row[at:]).Raw)
	})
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
	columns, spare, text := t.root.fields, t.text, *t.text
	t.root, t.structs, t.text = column{}, nil, nil // the file may wait for a slow target
	defer func() {
		if *spare = text[:0]; cap(text) < 2*maxFileBytes {
			spareTexts.Put(spare)
		}
	}()
	for _, c := range columns {
		c.settle()
	}
	if t.encoding.Format == "arrow" {
		err = writeArrow(t.out, columns, text, t.rows)
	} else {
		err = writeParquet(t.out, columns, text, t.rows, t.encoding.Compression == "gzip")
	}
	if err != nil {
		return err
	}
	return t.out.Flush()
}
