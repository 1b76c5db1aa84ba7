package batch

import (
	"cmp"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/tidwall/gjson"
)

var fastGzip = &gzip.Codec{Level: gzip.BestSpeed}

// writeParquet does not use Arrow's own Parquet writer, which would add half to
// the size of the program, and so to the memory of every run.
func writeParquet(out io.Writer, columns []*column, rows int, compressed bool) error {
	options := []parquet.WriterOption{
		parquet.NewSchema("schema", parquetGroup(columns)), parquet.PageBufferSize(16 << 10),
		// Not every warehouse reads the library's newer defaults.
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain),
	}
	if compressed {
		options = append(options, parquet.Compression(fastGzip))
	}
	writer := parquet.NewGenericWriter[any](out, options...)
	leaves, values := writer.ColumnWriters(), make([]parquet.Value, rows)
	for _, c := range columns {
		// A definition level counts how many of a value and its struct are not null.
		fields, level, inStruct := []*column{c}, 1, []int32(nil)
		if c.stored == typeStruct {
			fields, level, inStruct = c.fields, 2, c.rows
		}
		for _, field := range fields {
			clear(values)
			for _, row := range inStruct {
				values[row] = parquet.NullValue().Level(0, 1, 0)
			}
			for i, row := range field.rows {
				values[row] = parquetValue(field, field.values[i]).Level(0, level, 0)
			}
			for some := range slices.Chunk(values, 256) { // a page ends only between writes
				if _, err := leaves[0].WriteRowValues(some); err != nil {
					return err
				}
			}
			leaves = leaves[1:]
		}
	}
	return writer.Close()
}

func parquetValue(c *column, value string) parquet.Value {
	switch c.stored {
	case typeBoolean:
		return parquet.BooleanValue(value == "true")
	case typeInteger, typeTimestamp:
		return parquet.Int64Value(c.integer(value))
	case typeFloat:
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
		group[c.name], place[c.name] = parquet.Optional(parquetNode(c)), i
	}
	fields := group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return cmp.Compare(place[a.Name()], place[b.Name()]) })
	return orderedGroup{group, fields}
}

func parquetNode(c *column) parquet.Node {
	switch c.stored {
	case typeStruct:
		return parquetGroup(c.fields)
	case typeBoolean:
		return parquet.Leaf(parquet.BooleanType)
	case typeInteger:
		return parquet.Int(64)
	case typeFloat:
		return parquet.Leaf(parquet.DoubleType)
	case typeTimestamp:
		if c.micros {
			return parquet.Timestamp(parquet.Microsecond)
		}
		return parquet.Timestamp(parquet.Millisecond)
	case typeString:
		return parquet.String()
	}
	return parquet.JSON()
}
