package table

import (
	"slices"
	"strings"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
)

// Overflow is the column that holds the values that have no column to go to.
const Overflow = "_overflow"

// IsEnvelope reports whether a column name is the tap's or a target's own, and
// so cannot stand for a field in the flat layout.
func IsEnvelope(name string) bool {
	switch name {
	case "replication_key", "object_id", "document", Overflow, "operation_type", "cluster_time", "namespace":
		return true
	}
	return strings.HasPrefix(name, "_sdc_")
}

// IsAutomatic reports whether a column cannot be deselected: rows would lose their key, or deletes look live.
func IsAutomatic(name string) bool {
	return name == "replication_key" || name == "object_id" || name == "_sdc_deleted_at"
}

// Layout is the settings that decide which columns the tap adds.
type Layout struct {
	Flat, Metadata bool
	EventFields    []string
}

// IsField reports whether a column stands for a field of the document.
func (l Layout) IsField(name string) bool {
	return !IsEnvelope(name) && !slices.Contains(l.EventFields, name)
}

// Fields returns those of the columns that stand for fields.
func (l Layout) Fields(columns singer.Object) singer.Object {
	return slices.DeleteFunc(slices.Clone(columns), func(column singer.Member) bool { return !l.IsField(column.Name) })
}

var envelope = singer.Schema(schemas.Record).Properties()

// Columns returns the tap's own columns around the fields.
func (l Layout) Columns(fields singer.Object, withEvents bool) (columns singer.Object) {
	for _, column := range envelope {
		var wanted bool
		switch column.Name {
		case "document":
			wanted = !l.Flat
		case Overflow:
			columns, wanted = append(columns, fields...), l.Flat
		case "_sdc_extracted_at", "_sdc_batched_at":
			wanted = l.Metadata
		case "_sdc_deleted_at":
			wanted = withEvents
		default:
			wanted = IsEnvelope(column.Name) || (withEvents && slices.Contains(l.EventFields, column.Name))
		}
		if wanted {
			columns = append(columns, column)
		}
	}
	return columns
}
