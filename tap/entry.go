package tap

import (
	"slices"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
)

func (s *Settings) entry(id string, collection source.Collection, fields singer.Object) *singer.Entry {
	keys := singer.Names{"object_id"}
	if s.Method == LogBased && s.LogBasedKey != "" {
		keys = singer.Names{s.LogBasedKey}
	}
	columns := s.columns(fields, true)
	metadata := []singer.Metadata{{Breadcrumb: []string{}, Choices: singer.Choices{
		Inclusion: "available", SelectedByDefault: new(singer.Flag(true)),
		TableKeyProperties: keys, ValidReplicationKeys: singer.Names{"replication_key"},
	}}}
	for _, column := range columns {
		inclusion := "available"
		if slices.Contains(automaticColumns, column.Name) {
			inclusion = "automatic"
		}
		metadata = append(metadata, singer.Metadata{Breadcrumb: []string{"properties", column.Name}, Choices: singer.Choices{Inclusion: inclusion}})
	}
	return &singer.Entry{
		ID: id, Stream: id, Table: collection.Name, Database: collection.Database, IsView: collection.Computed(),
		ReplicationKey: "replication_key", KeyProperties: keys, Schema: singer.ObjectSchema(columns), Metadata: metadata,
	}
}

// automaticColumns cannot be deselected: rows would lose their key, or deletes look live.
var automaticColumns = []string{"replication_key", "object_id", "_sdc_deleted_at"}

var envelope = singer.Schema(schemas.Record).Properties()

// columns returns the tap's own columns around the declared fields.
func (s *Settings) columns(fields singer.Object, withEvents bool) (columns singer.Object) {
	for _, column := range envelope {
		var wanted bool
		switch column.Name {
		case "document":
			wanted = !s.flat()
		case record.OverflowColumn:
			columns, wanted = append(columns, fields...), s.flat()
		case "_sdc_extracted_at", "_sdc_batched_at":
			wanted = s.AddMetadata
		case "_sdc_deleted_at":
			wanted = withEvents
		default:
			wanted = record.IsEnvelope(column.Name) || (withEvents && s.wantsField(column.Name))
		}
		if wanted {
			columns = append(columns, column)
		}
	}
	return columns
}
