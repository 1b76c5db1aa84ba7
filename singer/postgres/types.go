package postgres

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"
)

// kind decides how a value is checked and encoded.
type kind uint8

const (
	// kindOther is any type that this loader does not know. PostgreSQL parses its values from text.
	kindOther kind = iota
	kindBoolean
	kindInteger
	kindNumeric
	kindFloat
	kindText
	kindJSON
	kindTimestamp
	kindDate
	kindTime
	kindUUID
	kindBytes
)

// sqlType is the type of a column. For an array, all but the name describes an element.
type sqlType struct {
	name string
	kind kind
	// oid and arrayOID are the types in which one value, and a list of them, are sent.
	oid, arrayOID uint32
	array         bool
	// size is the bytes of an integer or float, the characters of a varchar, or
	// the digits of a numeric. With 0 there is no limit.
	size int
	// scale is the digits after the point, of a limited numeric or of seconds.
	scale int
}

var (
	booleanType   = sqlType{name: "boolean", kind: kindBoolean, oid: pgtype.BoolOID, arrayOID: pgtype.BoolArrayOID}
	smallintType  = sqlType{name: "smallint", kind: kindInteger, oid: pgtype.Int2OID, arrayOID: pgtype.Int2ArrayOID, size: 2}
	integerType   = sqlType{name: "integer", kind: kindInteger, oid: pgtype.Int4OID, arrayOID: pgtype.Int4ArrayOID, size: 4}
	bigintType    = sqlType{name: "bigint", kind: kindInteger, oid: pgtype.Int8OID, arrayOID: pgtype.Int8ArrayOID, size: 8}
	numericType   = sqlType{name: "numeric", kind: kindNumeric, oid: pgtype.NumericOID, arrayOID: pgtype.NumericArrayOID}
	textType      = sqlType{name: "text", kind: kindText, oid: pgtype.TextOID, arrayOID: pgtype.TextArrayOID}
	jsonbType     = sqlType{name: "jsonb", kind: kindJSON, oid: pgtype.JSONBOID, arrayOID: pgtype.JSONBArrayOID}
	timestampType = sqlType{name: "timestamp", kind: kindTimestamp, oid: pgtype.TimestampOID, arrayOID: pgtype.TimestampArrayOID, scale: 6}
	zonedType     = sqlType{name: "timestamptz", kind: kindTimestamp, oid: pgtype.TimestamptzOID, arrayOID: pgtype.TimestamptzArrayOID, scale: 6}
	dateType      = sqlType{name: "date", kind: kindDate, oid: pgtype.DateOID, arrayOID: pgtype.DateArrayOID}
	timeType      = sqlType{name: "time", kind: kindTime, oid: pgtype.TimeOID, arrayOID: pgtype.TimeArrayOID, scale: 6}
	uuidType      = sqlType{name: "uuid", kind: kindUUID, oid: pgtype.UUIDOID, arrayOID: pgtype.UUIDArrayOID}
	byteaType     = sqlType{name: "bytea", kind: kindBytes, oid: pgtype.ByteaOID, arrayOID: pgtype.ByteaArrayOID}
)

var knownTypes = map[uint32]sqlType{
	pgtype.BoolOID: booleanType, pgtype.Int2OID: smallintType, pgtype.Int4OID: integerType, pgtype.Int8OID: bigintType,
	pgtype.NumericOID: numericType, pgtype.TextOID: textType, pgtype.VarcharOID: textType, pgtype.JSONBOID: jsonbType,
	pgtype.TimestampOID: timestampType, pgtype.TimestamptzOID: zonedType, pgtype.DateOID: dateType, pgtype.TimeOID: timeType,
	pgtype.UUIDOID: uuidType, pgtype.ByteaOID: byteaType,
	pgtype.JSONOID:   {kind: kindJSON, oid: pgtype.JSONOID, arrayOID: pgtype.JSONArrayOID},
	pgtype.Float4OID: {kind: kindFloat, oid: pgtype.Float4OID, arrayOID: pgtype.Float4ArrayOID, size: 4},
	pgtype.Float8OID: {kind: kindFloat, oid: pgtype.Float8OID, arrayOID: pgtype.Float8ArrayOID, size: 8},
}

// catalogType returns the type that the catalog describes. The name has no
// modifier, since a cast to one would cut values silently.
func catalogType(name string, elementOID uint32, modifier int, array bool) sqlType {
	t := knownTypes[elementOID]
	t.name, t.array = name, array
	if modifier < 0 {
		return t
	}
	const header = 4
	switch t.kind {
	case kindText:
		t.size = modifier - header
	case kindNumeric:
		// The scale is a signed number of 11 bits.
		t.size, t.scale = (modifier-header)>>16, ((modifier-header)&0x7ff^1024)-1024
	case kindTimestamp, kindTime:
		t.scale = modifier
	}
	return t
}

func limitedNumeric(precision, scale int) sqlType {
	t := numericType
	t.name, t.size, t.scale = fmt.Sprintf("numeric(%d,%d)", precision, scale), precision, scale
	return t
}

func arrayOf(element sqlType) sqlType {
	element.name, element.array = element.name+"[]", true
	return element
}

// sentAsText reports whether values travel as text, for PostgreSQL to parse.
func (t *sqlType) sentAsText() bool { return t.array || t.kind == kindOther }

// equalAsBytes reports whether two values are equal in PostgreSQL only if their key bytes are.
func (t *sqlType) equalAsBytes() bool {
	return !t.sentAsText() && t.kind != kindJSON && t.kind != kindFloat
}

// wider returns the types that keep every value of this one, narrowest first.
func (t sqlType) wider() []sqlType {
	var types []sqlType
	switch t.kind {
	case kindInteger:
		types = []sqlType{bigintType, numericType}
	case kindNumeric, kindFloat:
		types = []sqlType{numericType}
	case kindDate:
		types = []sqlType{timestampType}
	case kindTimestamp, kindTime:
		types = []sqlType{knownTypes[t.oid]}
	}
	types = append(types, textType)
	if !t.array {
		return types
	}
	for i := range types {
		types[i] = arrayOf(types[i])
	}
	return append(types, jsonbType)
}
