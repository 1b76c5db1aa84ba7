package postgres

import (
	"errors"
	"fmt"
	"slices"

	"tap-mongodb/singer"
)

// declaration is what a SCHEMA message says, in terms of columns.
type declaration struct {
	stream     string
	properties []property
	// keys and metadata are indexes into properties. Without add_record_metadata, metadata is nil.
	keys, metadata []int
	byField        map[string]int
}

// property is a field of the records, and the column that it asks for.
type property struct {
	field, column string
	schema        singer.Schema
	sqlType       sqlType
}

// declare reads a SCHEMA. A metadata column that the tap declares keeps its place.
func declare(stream string, schema singer.Schema, keys []string, withMetadata, decodeHex bool) (*declaration, error) {
	members := singer.Members(slices.Clone(schema.Sub("properties")))
	for _, column := range metadataColumns {
		if withMetadata {
			members.Set(column.name, []byte(column.schema))
		} else {
			members = members.Without(column.name)
		}
	}
	if len(members) == 0 {
		return nil, errors.New("the SCHEMA has no properties, and add_record_metadata is off, so the table would have no columns")
	}

	d := &declaration{stream: stream, byField: map[string]int{}}
	fieldOfColumn := map[string]string{}
	for i, member := range members {
		p := property{member.Name, StorableName(member.Name), singer.Schema(member.Value), declaredType(singer.Schema(member.Value), decodeHex)}
		if p.column == "" {
			return nil, errors.New("the SCHEMA has a property with an empty name, which PostgreSQL cannot give a column")
		}
		if other, taken := fieldOfColumn[p.column]; taken {
			return nil, fmt.Errorf("the properties %q and %q would be the same column", other, p.field)
		}
		d.properties, d.byField[p.field], fieldOfColumn[p.column] = append(d.properties, p), i, p.field
	}
	for _, key := range keys {
		i, declared := d.byField[key]
		if !declared {
			return nil, fmt.Errorf("the key %q is not among the columns of the SCHEMA", key)
		}
		d.keys = append(d.keys, i)
	}
	// target-postgres orders a primary key as the columns are ordered.
	slices.Sort(d.keys)
	d.keys = slices.Compact(d.keys)
	if withMetadata {
		for _, column := range metadataColumns {
			d.metadata = append(d.metadata, d.byField[column.name])
		}
	}
	return d, nil
}

// arrange puts a record's values in the order of the properties. It calls
// undeclared for each field that has no column.
func (d *declaration) arrange(values []singer.Value, record []singer.Field, undeclared func(singer.Field)) {
	clear(values)
	next := 0
	for _, field := range record {
		// Most records are in the order of their schema.
		if next == len(d.properties) || d.properties[next].field != string(field.Name) {
			i, declared := d.byField[string(field.Name)]
			if !declared {
				undeclared(field)
				continue
			}
			next = i
		}
		values[next] = field.Value
		next++
	}
}
