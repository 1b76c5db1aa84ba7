package streammap

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/table"
)

// Fields describes the columns of a stream in the flat layout.
type Fields struct {
	// Paths are those of the fields that the columns hold. One field may have several columns.
	Paths map[string][]string
	// Wholes are the columns that only maps may read: objects that other columns hold the parts of.
	Wholes []string
	// Inferred says that a value which does not fit its column may be in a sibling.
	Inferred bool
	// KeepsJSON has flattening leave the objects and arrays that it does not expand as they are.
	KeepsJSON bool
	// Flattened says that nothing is left to expand.
	Flattened bool
	// Name, if set, may give a computed column another name in an output.
	Name func(output, column string, schema singer.Schema) string
}

// settleFields takes out the other columns of each field that the map removes or
// overwrites, and gives the computed columns their siblings and final names.
func (o *Output) settleFields(columns, source singer.Object, programs map[string]*program, fields Fields) singer.Object {
	for _, column := range source {
		isWhole, path := slices.Contains(fields.Wholes, column.Name), fields.Paths[column.Name]
		isHidden := slices.ContainsFunc(o.hidden, func(hidden []string) bool { return table.HasPrefix(path, hidden) })
		if isHidden && !isWhole {
			o.Removed = append(o.Removed, column)
		}
		if (isHidden || isWhole) && programs[column.Name] == nil {
			columns = columns.Without(column.Name)
		}
	}
	for _, column := range slices.Clone(columns) {
		if programs[column.Name] != nil {
			siblings, copies := o.copySiblings(column.Name, programs[column.Name], source)
			for i, sibling := range siblings {
				columns.Set(sibling.Name, sibling.Value)
				programs[sibling.Name] = copies[i]
			}
		}
	}
	for i, column := range columns {
		if computed := programs[column.Name]; computed != nil && fields.Name != nil && !slices.Contains(o.Keys, column.Name) {
			columns[i].Name = fields.Name(o.Name, column.Name, singer.Schema(column.Value))
			programs[columns[i].Name] = computed
		}
	}
	return columns
}

// fieldSlots says where a record may have the value of one inferred field.
type fieldSlots struct {
	name     string
	path     []string
	slot     int
	siblings []int
}

// findSiblings groups the source's columns by field. A field's first column is the one that expressions name.
func (o *Output) findSiblings(source singer.Object, fields Fields) {
	for slot, column := range source {
		path := fields.Paths[column.Name]
		at := slices.IndexFunc(o.fields, func(f fieldSlots) bool { return slices.Equal(f.path, path) })
		switch {
		case path == nil || !fields.Inferred:
		case at < 0:
			o.fields = append(o.fields, fieldSlots{name: column.Name, path: path, slot: slot})
		default:
			o.fields[at].siblings = append(o.fields[at].siblings, slot)
		}
	}
}

// copySiblings gives a column that copies a field the field's siblings too.
func (o *Output) copySiblings(name string, copied *program, source singer.Object) (siblings singer.Object, programs []*program) {
	at := slices.IndexFunc(o.fields, func(f fieldSlots) bool { return copied.isCopy && f.slot == copied.slots[0] })
	if at < 0 {
		return nil, nil
	}
	copied.copiesStored = true
	for _, slot := range o.fields[at].siblings {
		kind := table.Parse(singer.Schema(source[slot].Value)).NonNull()
		siblings = append(siblings, singer.Member{Name: table.SiblingName(name, kind), Value: source[slot].Value})
		programs = append(programs, &program{slots: []int{slot}, isCopy: true, copiesStored: true})
	}
	return siblings, programs
}

// gatherFields shows expressions each field's value, whether its own column holds it, or a sibling, or the overflow.
func (m *Mapper) gatherFields() {
	var overflow, found singer.Object
	if slot, exists := m.slotOf[table.Overflow]; exists && m.fields != nil {
		overflow = singer.Members([]byte(m.stored[slot]))
	}
	for _, field := range m.fields {
		if m.slots[field.slot] != "null" {
			continue
		}
		value := string(memberAt(overflow, field.path))
		for _, slot := range field.siblings {
			if m.stored[slot] != "null" {
				value = m.stored[slot]
			}
		}
		if value != "" {
			m.slots[field.slot], found = value, append(found, singer.Member{Name: field.name, Value: []byte(value)})
		}
	}
	for _, member := range overflow {
		if _, isColumn := m.slotOf[member.Name]; !isColumn {
			found = append(found, member)
		}
	}
	if found != nil {
		record := singer.Members([]byte(m.record))
		for _, member := range found {
			record.Set(member.Name, member.Value)
		}
		m.record = string(record.JSON())
	}
}

func memberAt(object singer.Object, path []string) []byte {
	if len(path) == 1 {
		return object.Get(path[0])
	}
	return memberAt(singer.Members(object.Get(path[0])), path[1:])
}

// without removes what lies at a path from some JSON. The path passes through arrays.
func without(value string, path []string) string {
	switch value[0] {
	case '[':
		var elements []string
		for _, element := range gjson.Parse(value).Array() {
			elements = append(elements, without(element.Raw, path))
		}
		return "[" + strings.Join(elements, ",") + "]"
	case '{':
		object := singer.Members([]byte(value))
		if len(path) == 1 {
			object = object.Without(path[0])
		} else if inner := object.Get(path[0]); inner != nil {
			object.Set(path[0], []byte(without(string(inner), path[1:])))
		}
		return string(object.JSON())
	}
	return value
}
