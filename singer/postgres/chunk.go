package postgres

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"unsafe"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"tap-mongodb/singer"
)

// chunk is rows for one table, in the order of their arrival.
type chunk struct {
	layout *layout
	odds   *copyOdds
	rows   []row
	// data holds the rows in the binary form of COPY, and keys their keys and labels.
	data, keys []byte
}

// row holds offsets into its chunk. Its label follows its key.
type row struct {
	start, end                 uint32
	keyStart, keyEnd, labelEnd uint32
	// remove is set if the row with this key is to be deleted.
	remove bool
}

// add appends a row and returns the memory that it takes, unless a value does not fit.
func (c *chunk) add(values []singer.Value, key []byte, remove bool) (size, misfit int) {
	data, misfit := c.layout.appendRow(c.data, values)
	if misfit != fitsAll {
		return 0, misfit
	}
	keys := c.layout.appendKeyLabel(append(c.keys, key...), values)
	c.rows = append(c.rows, row{uint32(len(c.data)), uint32(len(data)), uint32(len(c.keys)), uint32(len(c.keys) + len(key)), uint32(len(keys)), remove})
	size = len(data) - len(c.data) + len(keys) - len(c.keys) + int(unsafe.Sizeof(row{}))
	c.data, c.keys = data, keys
	return size, fitsAll
}

func (c *chunk) key(r row) []byte { return c.keys[r.keyStart:r.keyEnd] }

// part returns a chunk of some consecutive rows.
func (c *chunk) part(rows []row) *chunk { return &chunk{c.layout, c.odds, rows, c.data, c.keys} }

// minCopyBytes is the least that is worth a round trip of its own.
const minCopyBytes = 64 << 10

// worthCopying reports whether to try COPY, which is the cheapest way in but fails on a key that is there.
func (c *chunk) worthCopying() bool {
	return c.layout.copyable && len(c.rows) > 0 && len(c.copyRows()) >= minCopyBytes &&
		!slices.ContainsFunc(c.rows, func(r row) bool { return r.remove }) && c.odds.due()
}

func (c *chunk) copyRows() []byte { return c.data[c.rows[0].start:c.rows[len(c.rows)-1].end] }

func (c *chunk) copyData() io.Reader {
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	return io.MultiReader(bytes.NewReader([]byte(header)), bytes.NewReader(c.copyRows()), bytes.NewReader([]byte(trailer)))
}

// netEffect returns a row for each key that is removed at any point, and the last
// row of each key that ends up present. Both are sorted by key, so that two
// loaders lock the same rows in the same order.
func (c *chunk) netEffect() (removed, kept []row) {
	newestFirst := slices.SortedFunc(slices.Values(c.rows), func(a, b row) int {
		if order := bytes.Compare(c.key(a), c.key(b)); order != 0 {
			return order
		}
		return int(b.start) - int(a.start)
	})
	for i, r := range newestFirst {
		if r.remove {
			removed = append(removed, r)
		} else if i == 0 || !bytes.Equal(c.key(r), c.key(newestFirst[i-1])) {
			kept = append(kept, r)
		}
	}
	return removed, kept
}

// queue adds the statements that apply the rows, whatever keys the table has.
func (c *chunk) queue(batch *pgconn.Batch) {
	l := c.layout
	if !l.keyed() {
		c.queueRows(batch, l.upsertSQL(), c.rows, l.allColumns())
		return
	}
	if !l.indexed {
		queue(batch, l.lockSQL())
	}
	if l.exactKeys {
		c.queueNetEffect(batch)
		return
	}
	// Only PostgreSQL can tell which of these keys are equal.
	for i := range c.rows {
		c.part(c.rows[i : i+1]).queueNetEffect(batch)
	}
}

func (c *chunk) queueNetEffect(batch *pgconn.Batch) {
	removed, kept := c.netEffect()
	if removed != nil {
		c.queueRows(batch, c.layout.deleteSQL(), removed, c.layout.declaration.keys)
	}
	if kept != nil {
		c.queueRows(batch, c.layout.upsertSQL(), kept, c.layout.allColumns())
	}
}

// queueRows adds a statement whose parameters are arrays, one for each of the columns.
func (c *chunk) queueRows(batch *pgconn.Batch, sql string, rows []row, columns []int) {
	const arrayHeaderBytes = 20
	sizes := make([]int, len(c.layout.columns))
	c.eachField(rows, func(column int, field []byte) { sizes[column] += len(field) })
	arrays, oids := make([][]byte, len(sizes)), make([]uint32, len(columns))
	for n, i := range columns {
		t := c.layout.columns[i].sqlType
		if t.sentAsText() {
			t = textType
		}
		arrays[i], oids[n] = make([]byte, 0, arrayHeaderBytes+sizes[i]), t.arrayOID
		// One dimension, no flags, the type of an element, the length, and the first index.
		for _, number := range [...]uint32{1, 0, t.oid, uint32(len(rows)), 1} {
			arrays[i] = binary.BigEndian.AppendUint32(arrays[i], number)
		}
	}
	c.eachField(rows, func(column int, field []byte) {
		if arrays[column] != nil {
			arrays[column] = append(arrays[column], field...)
		}
	})
	arrays = slices.DeleteFunc(arrays, func(array []byte) bool { return array == nil })
	batch.ExecParams(sql, arrays, oids, []int16{pgtype.BinaryFormatCode}, nil)
}

// eachField visits the fields of the rows, each with its length before it.
func (c *chunk) eachField(rows []row, visit func(column int, field []byte)) {
	for _, r := range rows {
		rest := c.data[r.start+2 : r.end]
		for column := 0; len(rest) > 0; column++ {
			size := 4
			if length := binary.BigEndian.Uint32(rest); length != nullLength {
				size += int(length)
			}
			visit(column, rest[:size])
			rest = rest[size:]
		}
	}
}
