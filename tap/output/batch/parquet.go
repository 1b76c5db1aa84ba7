package batch

import (
	"cmp"
	"io"
	"slices"

	"tap-mongodb/tap/table"

	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"
)

// maxBoundBytes is the longest value that may stand in a column's statistics.
// The library copies it whole, and readers refuse metadata of some megabytes.
const maxBoundBytes = 4096

// writeParquet does not use Arrow's own Parquet writer, which would add half to
// the size of the program, and so to the memory of every run.
func writeParquet(out io.Writer, columns []*column, rows int, compressed bool) error {
	options := []parquet.WriterOption{
		parquet.NewSchema("schema", parquetGroup(columns)), parquet.PageBufferSize(16 << 10), parquet.DataPageStatistics(false),
		// Not every warehouse reads the library's newer defaults.
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain),
	}
	if compressed {
		options = append(options, parquet.Compression(&parquet.Gzip))
	}
	leaves := leavesOf(columns)
	for _, leaf := range leaves {
		if slices.ContainsFunc(leaf.values, func(value string) bool { return len(value) > maxBoundBytes }) {
			options = append(options, parquet.SkipPageBounds(leaf.path...))
		}
	}

	writer, values := parquet.NewGenericWriter[any](out, options...), make([]parquet.Value, rows)
	for i, leaf := range leaves {
		// A definition level counts how many of a value and its struct are not null.
		clear(values)
		for _, row := range leaf.structRows {
			values[row] = parquet.NullValue().Level(0, 1, 0)
		}
		for at, row := range leaf.rows {
			values[row] = parquetValue(leaf.column, leaf.values[at]).Level(0, len(leaf.path), 0)
		}
		for some := range slices.Chunk(values, 256) { // a page ends only between writes
			if _, err := writer.ColumnWriters()[i].WriteRowValues(some); err != nil {
				return err
			}
		}
	}
	return writer.Close()
}

// leaf is a column that is no struct, or a field of one that is.
type leaf struct {
	*column
	path       []string
	structRows []int32 // in which its struct is not null
}

func leavesOf(columns []*column) (leaves []leaf) {
	for _, c := range columns {
		if c.stored != table.Object {
			leaves = append(leaves, leaf{c, []string{c.name}, nil})
			continue
		}
		for _, field := range c.fields {
			leaves = append(leaves, leaf{field, []string{c.name, field.name}, c.rows})
		}
	}
	return leaves
}

func parquetValue(c *column, value string) parquet.Value {
	switch c.stored {
	case table.Boolean:
		return parquet.BooleanValue(value == "true")
	case table.Integer, table.DateTime:
		return parquet.Int64Value(c.integer(value))
	case table.Number:
		return parquet.DoubleValue(gjson.Parse(value).Num)
	}
	return parquet.ValueOf(c.text(value))
}

// orderedGroup keeps its fields in our order, where a Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func parquetGroup(columns []*column) parquet.Node {
	group, place := parquet.Group{}, map[string]int{}
	for i, c := range columns {
		node := parquetNode(c)
		if c.stored != table.Object && c.stored != table.Boolean && repeats(c.values) {
			node = parquet.Encoded(node, &parquet.RLEDictionary)
		}
		group[c.name], place[c.name] = parquet.Optional(node), i
	}
	fields := group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return cmp.Compare(place[a.Name()], place[b.Name()]) })
	return orderedGroup{group, fields}
}

// repeats reports whether the first values recur enough for a dictionary to pay.
func repeats(values []string) bool {
	sample := slices.Sorted(slices.Values(values[:min(len(values), 500)]))
	return len(slices.Compact(sample)) < len(sample)*3/4
}

func parquetNode(c *column) parquet.Node {
	switch c.stored {
	case table.Object:
		return parquetGroup(c.fields)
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
