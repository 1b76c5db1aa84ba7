package batch

import (
	"errors"
	"io"

	"tap-mongodb/tap/table"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/tidwall/gjson"
)

// arrowJSON marks a string field as the canonical extension type for JSON.
var arrowJSON = arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{"arrow.json", ""})

func writeArrow(out io.Writer, columns []*column, rows int) error {
	schema := arrow.NewSchema(arrowFields(columns), nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for i, c := range columns {
		fillArrow(builder.Field(i), c, rows)
	}
	writer, err := ipc.NewFileWriter(out, ipc.WithSchema(schema))
	if err != nil {
		return err
	}
	return errors.Join(writer.Write(builder.NewRecordBatch()), writer.Close())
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

// fillArrow appends the column's values, and nulls between them, to a builder of its type.
func fillArrow(builder array.Builder, c *column, rows int) {
	builder.Reserve(rows)
	var appendValue func(value string)
	switch b := builder.(type) {
	case *array.StructBuilder:
		b.AppendValues(c.present(rows))
		for i, field := range c.fields {
			fillArrow(b.FieldBuilder(i), field, rows)
		}
		return
	case *array.BooleanBuilder:
		appendValue = func(value string) { b.Append(value == "true") }
	case *array.Int64Builder:
		appendValue = func(value string) { b.Append(c.integer(value)) }
	case *array.Float64Builder:
		appendValue = func(value string) { b.Append(gjson.Parse(value).Num) }
	case *array.TimestampBuilder:
		appendValue = func(value string) { b.Append(arrow.Timestamp(c.integer(value))) }
	case *array.StringBuilder:
		size := 0
		for _, value := range c.values {
			size += len(value)
		}
		b.ReserveData(size)
		appendValue = func(value string) { b.Append(c.text(value)) }
	}
	for i, row := range c.rows {
		builder.AppendNulls(int(row) - builder.Len())
		appendValue(c.values[i])
	}
	builder.AppendNulls(rows - builder.Len())
}
