package batch

import (
	"bufio"
	"io"
	"runtime"
	"slices"

	"tap-mongodb/singer"
)

const (
	// A file is in memory until its end. maxCells bounds one of sparse rows, whose nulls take room too.
	maxColumnarBytes = 6 << 20
	maxCells         = 1 << 20
	// A file that has passed smallBytes gets all its room at once.
	smallBytes = 256 << 10
	roomBytes  = maxColumnarBytes + smallBytes
)

// spareTexts holds the buffers of finished files, for the next ones.
type spareTexts chan []byte

func (s spareTexts) take() []byte {
	select {
	case text := <-s:
		return text
	default:
		return make([]byte, 0, roomBytes)
	}
}

func (s spareTexts) put(text []byte) {
	if cap(text) == roomBytes {
		select {
		case s <- text[:0]:
		default:
		}
	}
}

// columnar is an Arrow or Parquet file. It holds its rows until the end, when their types are known.
type columnar struct {
	out      *bufio.Writer
	encoding singer.Encoding
	text     []byte // the rows, in JSON
	spare    spareTexts
	root     column
	structs  []*column
	rows     int
}

func newColumnar(out io.Writer, config *Config, schema singer.Schema, spare spareTexts) *columnar {
	t := &columnar{out: bufio.NewWriterSize(out, 64<<10), encoding: config.Encoding, spare: spare, root: column{byName: map[string]*column{}}}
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
	start, previous := len(t.text), &t.root
	if start > smallBytes && cap(t.text) < roomBytes {
		t.text = append(t.spare.take(), t.text...)
		t.root.reserve(float64(roomBytes) / float64(start))
	}
	t.text = append(t.text, row...)
	singer.WalkObject(row, func(name []byte, at int) int {
		// A column outside the schema would be dropped from a RECORD too.
		if c := t.root.find(name, previous); c != nil && !c.has(int32(t.rows)) {
			previous = c
			return c.add(int32(t.rows), t.text, start+at)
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
	return len(t.text) >= maxColumnarBytes || t.rows*columns >= maxCells
}

func (t *columnar) end() (err error) {
	columns, text := t.root.fields, t.text
	t.root, t.structs, t.text = column{}, nil, nil // the file may wait for a slow target
	defer t.spare.put(text)
	for _, c := range columns {
		c.settle()
	}
	if len(text) > roomBytes {
		// Writing a large document takes several copies of it. These must reuse the memory of the earlier ones.
		runtime.GC()
		defer runtime.GC()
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
