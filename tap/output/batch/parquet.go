package batch

import (
	"cmp"
	"io"
	"slices"

	"tap-mongodb/tap/table"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go"
)

// maxBoundBytes is the longest value that may stand in a column's statistics.
// The library copies it whole, and readers refuse metadata of some megabytes.
const maxBoundBytes = 4096

// writeParquet does not use Arrow's own Parquet writer, which would add half to
// the size of the program, and so to the memory of every run.
func writeParquet(out io.Writer, columns []*column, text []byte, rows int, compressed bool) error {
	options := []parquet.WriterOption{
		parquet.NewSchema("schema", parquetGroup(columns, text)), parquet.PageBufferSize(16 << 10), parquet.DataPageStatistics(false),
		// Not every warehouse reads the library's newer defaults.
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain),
	}
	if compressed {
		options = append(options, parquet.Compression(&parquet.Gzip))
	}
	leaves := leavesOf(columns)
	for _, leaf := range leaves {
		if slices.ContainsFunc(leaf.cells, func(at cell) bool { return at.end-at.start > maxBoundBytes }) {
			options = append(options, parquet.SkipPageBounds(leaf.path...))
		}
	}

	writer := parquet.NewGenericWriter[any](out, options...)
	// A page ends only between writes. A few rows at a time also stay in the processor's cache for all columns.
	const step = 256
	buffer := make([]parquet.Value, step)
	for first := 0; first < rows; first += step {
		values := buffer[:min(step, rows-first)]
		for i, leaf := range leaves {
			// A definition level counts how many of a value and its struct are not null.
			clear(values)
			for _, at := range leaf.inStruct.take(first + step) {
				values[int(at.row)-first] = parquet.NullValue().Level(0, 1, 0)
			}
			for _, at := range leaf.take(first + step) {
				values[int(at.row)-first] = parquetValue(leaf.column, at.in(text)).Level(0, len(leaf.path), 0)
			}
			if _, err := writer.ColumnWriters()[i].WriteRowValues(values); err != nil {
				return err
			}
		}
	}
	return writer.Close()
}

// leaf is a column that is no struct, or a field of one that is.
type leaf struct {
	*column
	path     []string
	inStruct *column // has a cell for each row in which its struct is not null
}

func leavesOf(columns []*column) (leaves []leaf) {
	for _, c := range columns {
		if c.stored != table.Object {
			leaves = append(leaves, leaf{c, []string{c.name}, &column{}})
			continue
		}
		for _, field := range c.fields {
			leaves = append(leaves, leaf{field, []string{c.name, field.name}, &column{cells: c.cells}})
		}
	}
	return leaves
}

func parquetValue(c *column, value []byte) parquet.Value {
	switch c.stored {
	case table.Boolean:
		return parquet.BooleanValue(value[0] == 't')
	case table.Integer, table.DateTime:
		return parquet.Int64Value(c.integer(value))
	case table.Number:
		return parquet.DoubleValue(double(value))
	}
	return parquet.ByteArrayValue(c.text(value))
}

// orderedGroup keeps its fields in our order, where a Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func parquetGroup(columns []*column, text []byte) parquet.Node {
	group, place := parquet.Group{}, map[string]int{}
	for i, c := range columns {
		node := parquetNode(c, text)
		if c.stored != table.Object && c.stored != table.Boolean && repeats(c.cells, text) {
			node = parquet.Encoded(node, &parquet.RLEDictionary)
		}
		group[c.name], place[c.name] = parquet.Optional(node), i
	}
	fields := group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return cmp.Compare(place[a.Name()], place[b.Name()]) })
	return orderedGroup{group, fields}
}

// repeats reports whether the first values recur enough for a dictionary to pay.
func repeats(cells []cell, text []byte) bool {
	sample, distinct := cells[:min(len(cells), 500)], map[uint64]bool{}
	for _, at := range sample {
		distinct[xxhash.Sum64(at.in(text))] = true
	}
	return len(distinct) < len(sample)*3/4
}

func parquetNode(c *column, text []byte) parquet.Node {
	switch c.stored {
	case table.Object:
		return parquetGroup(c.fields, text)
	case table.Boolean:
		return parquet.Leaf(parquet.BooleanType)
	case table.Integer:
		return parquet.Int(64)
	case table.Number:
		return parquet.Leaf(parquet.DoubleType)
	case table.DateTime:
		if c.seen.Microseconds {
			return parquet.Timestamp(parquet.Microsecond)
		}
		return parquet.Timestamp(parquet.Millisecond)
	case table.String:
		return parquet.String()
	}
	return parquet.JSON()
}
