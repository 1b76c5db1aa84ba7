package batch

import (
	"errors"
	"io"

	"tap-mongodb/tap/table"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// arrowJSON marks a string field as the canonical extension type for JSON.
var arrowJSON = arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{"arrow.json", ""})

// arrowBatchBytes of JSON make one record batch, so that a file is never in memory twice.
const arrowBatchBytes = 1 << 20

func writeArrow(out io.Writer, columns []*column, text []byte, rows int) error {
	schema := arrow.NewSchema(arrowFields(columns), nil)
	writer, err := ipc.NewFileWriter(out, ipc.WithSchema(schema))
	if err != nil {
		return err
	}
	builder, step := array.NewRecordBuilder(memory.DefaultAllocator, schema), 1+rows*arrowBatchBytes/len(text)
	for first := 0; first < rows && err == nil; first += step {
		for i, c := range columns {
			fillArrow(builder.Field(i), c, text, first, min(rows, first+step))
		}
		err = writer.Write(builder.NewRecordBatch())
	}
	return errors.Join(err, writer.Close())
}

func arrowFields(columns []*column) (fields []arrow.Field) {
	for _, c := range columns {
		field := arrow.Field{Name: c.name, Type: arrow.BinaryTypes.String, Nullable: true}
		switch c.stored {
		case table.Any:
			field.Metadata = arrowJSON
		case table.Object:
			field.Type = arrow.StructOf(arrowFields(c.fields)...)
		case table.Boolean:
			field.Type = arrow.FixedWidthTypes.Boolean
		case table.Integer:
			field.Type = arrow.PrimitiveTypes.Int64
		case table.Number:
			field.Type = arrow.PrimitiveTypes.Float64
		case table.DateTime:
			field.Type = arrow.FixedWidthTypes.Timestamp_ms
			if c.seen.Microseconds {
				field.Type = arrow.FixedWidthTypes.Timestamp_us
			}
		}
		fields = append(fields, field)
	}
	return fields
}

// fillArrow appends the column's values from row first up to row end, and nulls between them, to a builder of its type.
func fillArrow(builder array.Builder, c *column, text []byte, first, end int) {
	builder.Reserve(end - first)
	cells := c.take(end)
	var appendValue func(value []byte)
	switch b := builder.(type) {
	case *array.StructBuilder:
		present := make([]bool, end-first)
		for _, at := range cells {
			present[int(at.row)-first] = true
		}
		b.AppendValues(present)
		for i, field := range c.fields {
			fillArrow(b.FieldBuilder(i), field, text, first, end)
		}
		return
	case *array.BooleanBuilder:
		appendValue = func(value []byte) { b.Append(value[0] == 't') }
	case *array.Int64Builder:
		appendValue = func(value []byte) { b.Append(c.integer(value)) }
	case *array.Float64Builder:
		appendValue = func(value []byte) { b.Append(double(value)) }
	case *array.TimestampBuilder:
		appendValue = func(value []byte) { b.Append(arrow.Timestamp(c.integer(value))) }
	case *array.StringBuilder:
		size := 0
		for _, at := range cells {
			size += int(at.end - at.start)
		}
		b.ReserveData(size)
		appendValue = func(value []byte) { b.BinaryBuilder.Append(c.text(value)) }
	}
	for _, at := range cells {
		if gap := int(at.row) - first - builder.Len(); gap > 0 {
			builder.AppendNulls(gap)
		}
		appendValue(at.in(text))
	}
	builder.AppendNulls(end - first - builder.Len())
}
