package postgres

import (
	"fmt"
	"slices"
	"strings"
)

// Names reach SQL only through quote, and values only as parameters or COPY data.

func joinEach[T any](items []T, separator string, format func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = format(item)
	}
	return strings.Join(parts, separator)
}

func (p property) definition() string { return quote(p.column) + " " + p.sqlType.name }

func createTableSQL(table tableName, d *declaration) string {
	definitions := joinEach(d.properties, ", ", property.definition)
	if len(d.keys) > 0 {
		definitions += ", PRIMARY KEY (" + joinEach(d.keys, ", ", d.quotedColumn) + ")"
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", table.quoted(), definitions)
}

func addColumnsSQL(table tableName, properties []property) string {
	return "ALTER TABLE " + table.quoted() + " " + joinEach(properties, ", ", func(p property) string { return "ADD COLUMN IF NOT EXISTS " + p.definition() })
}

func widenSQL(table tableName, column string, from, to sqlType) string {
	converted := quote(column) + "::" + to.name
	switch {
	case to.kind == kindJSON:
		converted = "to_jsonb(" + quote(column) + ")"
	case from.kind == kindFloat && !from.array:
		// A direct cast keeps only 15 digits.
		converted = quote(column) + "::text::" + to.name
	}
	return fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s", table.quoted(), quote(column), to.name, converted)
}

func (d *declaration) quotedColumn(i int) string { return quote(d.properties[i].column) }

func (l *layout) allColumns() []int {
	indexes := make([]int, len(l.columns))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// copySQL first divides by zero if another loader has changed a column's type,
// as binary COPY would misread the values. Its lock keeps the types until the commit.
func (l *layout) copySQL() string {
	all, name := l.allColumns(), l.declaration.quotedColumn
	return fmt.Sprintf("SELECT 1 / (ARRAY[%s]::oid[] = '{%s}')::int FROM (SELECT) AS one LEFT JOIN %s AS t ON false; COPY %[3]s (%s) FROM STDIN (FORMAT binary)",
		joinEach(all, ", ", func(i int) string { return "pg_typeof(t." + name(i) + ")" }),
		joinEach(l.columns, ",", func(c column) string { return fmt.Sprint(c.catalogOID) }),
		l.table.quoted(), joinEach(all, ", ", name))
}

// rowsSQL selects rows from parameters that each hold one column as an array.
func (l *layout) rowsSQL(columns []int) string {
	parameter := 0
	return "SELECT " + joinEach(columns, ", ", func(i int) string {
		parameter++
		cast := ""
		if t := l.columns[i].sqlType; t.sentAsText() {
			cast = "::" + t.name
		}
		return fmt.Sprintf("unnest($%d)%s AS %s", parameter, cast, l.declaration.quotedColumn(i))
	})
}

func (l *layout) sameKeySQL() string {
	return joinEach(l.declaration.keys, " AND ", func(i int) string { return fmt.Sprintf("t.%s = excluded.%[1]s", l.declaration.quotedColumn(i)) })
}

// upsertSQL sets every declared column, and leaves the table's other columns alone.
func (l *layout) upsertSQL() string {
	all, name, table := l.allColumns(), l.declaration.quotedColumn, l.table.quoted()
	insert := fmt.Sprintf("INSERT INTO %s AS t (%s)", table, joinEach(all, ", ", name))
	assignments := joinEach(all, ", ", func(i int) string { return name(i) + " = excluded." + name(i) })
	switch {
	case !l.keyed():
		return insert + " " + l.rowsSQL(all)
	case l.indexed:
		return fmt.Sprintf("%s %s ON CONFLICT (%s) DO UPDATE SET %s", insert, l.rowsSQL(all), joinEach(l.declaration.keys, ", ", name), assignments)
	}
	return fmt.Sprintf("WITH excluded AS (%s), updated AS (UPDATE %s AS t SET %s FROM excluded WHERE %s) %s SELECT * FROM excluded WHERE NOT EXISTS (SELECT FROM %[2]s AS t WHERE %[4]s)",
		l.rowsSQL(all), table, assignments, l.sameKeySQL(), insert)
}

// lockSQL keeps other writers out, for a key that no index keeps unique.
func (l *layout) lockSQL() string {
	return "LOCK TABLE " + l.table.quoted() + " IN SHARE ROW EXCLUSIVE MODE"
}

func (l *layout) deleteSQL() string {
	return fmt.Sprintf("DELETE FROM %s AS t USING (%s) AS excluded WHERE %s", l.table.quoted(), l.rowsSQL(l.declaration.keys), l.sameKeySQL())
}

// sweepSQL takes the version as its parameter.
func sweepSQL(table tableName, hardDelete bool) string {
	older := fmt.Sprintf("(%s < $1::bigint OR %[1]s IS NULL)", versionColumn)
	if hardDelete {
		return fmt.Sprintf("DELETE FROM %s WHERE %s", table.quoted(), older)
	}
	return fmt.Sprintf("UPDATE %s SET %s = now() WHERE %s AND %[2]s IS NULL", table.quoted(), deletedAtColumn, older)
}

// missingFrom returns the properties that have no column yet.
func (d *declaration) missingFrom(s *definition) []property {
	return slices.DeleteFunc(slices.Clone(d.properties), func(p property) bool {
		_, exists := s.columns[p.column]
		return exists
	})
}
