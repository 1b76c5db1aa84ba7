package record

import (
	"math"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// OverflowColumn holds, in the flat layout, the values that have no column to go to.
const OverflowColumn = "_overflow"

// IsEnvelope reports whether a column name is the tap's or a target's own, and
// so cannot stand for a field in the flat layout.
func IsEnvelope(name string) bool {
	switch name {
	case "replication_key", "object_id", "document", OverflowColumn, "operation_type", "cluster_time", "namespace":
		return true
	}
	return strings.HasPrefix(name, "_sdc_")
}

// cell appends the value for its column, or returns false if it does not fit.
// Columns of a scalar type take plain JSON in every json_mode.
func (e *Encoder) cell(dst []byte, column *columnType, value bson.RawValue) ([]byte, bool) {
	w := &e.plain
	if column.types&(typeObject|typeArray) != 0 {
		w = &e.json
	}
	switch natural := naturalType(value); {
	case natural == typeNull:
		return append(dst, "null"...), true
	case column.accepts(w, value):
		return w.value(dst, value), true
	case column.choices != nil:
		for _, choice := range column.choices {
			if converted, fits := e.cell(dst, choice, value); fits {
				return converted, true
			}
		}
	case column.types&typeDateTime != 0 && natural == typeDateTime:
		return appendDate(dst, value.DateTime()), true
	case column.format == "date" && natural == typeDateTime:
		return append(value.Time().UTC().AppendFormat(append(dst, '"'), time.DateOnly), '"'), true
	case column.types&typeInteger != 0 && natural == typeNumber:
		if number := value.Double(); number == math.Trunc(number) && math.Abs(number) < 1<<53 && column.inBounds(number) {
			return appendExactNumber(dst, value), true
		}
	case column.types&typeNumber != 0 && value.Type == bson.TypeDecimal128:
		if decimal := value.Decimal128(); !decimal.IsNaN() && decimal.IsInf() == 0 {
			return appendDecimal(dst, value), true
		}
	case column.types&typeString != 0 && column.format == "" && natural == typeObject && value.Type != bson.TypeEmbeddedDocument:
		return w.text(dst, e.plain.value(nil, value)), true
	}
	return dst, false
}

// sortFields puts each of a document's fields into its slot, or the overflow.
func (e *Encoder) sortFields(document bson.Raw) {
	clear(e.slots)
	e.overflow = append(e.overflow[:0], 0, 0, 0, 0)
	position := 0
	for name, value := range raw.Fields(document) {
		// Documents mostly repeat the last one's order, which saves the lookup.
		if position == len(e.lastOrder) {
			e.lastOrder = append(e.lastOrder, 0)
		}
		slot := e.lastOrder[position]
		declared := e.columns[slot].field != nil && e.columns[slot].name == string(name)
		if !declared {
			slot, declared = e.slotOf[string(name)]
			e.lastOrder[position] = slot
		}
		position++
		switch {
		case declared && e.slots[slot].IsZero():
			e.slots[slot] = value
		case declared, e.KeepUndeclared && string(name) != "_id", e.KeepClashing && e.clashes(string(name)):
			e.spill(name, value)
		}
	}
}

func (e *Encoder) spill(name []byte, value bson.RawValue) {
	e.overflow = append(raw.AppendName(e.overflow, value.Type, name), value.Value...)
}

func (f *Format) clashes(name string) bool {
	return IsEnvelope(name) || slices.Contains(f.EventFields, name)
}
