package postgres

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// maxNameBytes is where PostgreSQL cuts a name.
const maxNameBytes = 63

// tableName is where a stream is loaded.
type tableName struct{ schema, table string }

// nameTable takes the table from after the stream's last hyphen, as
// target-postgres does. With no default schema, the part before it may name one.
func nameTable(stream, defaultSchema, currentSchema string) tableName {
	parts := strings.Split(stream, "-")
	schema := defaultSchema
	if schema == "" && (len(parts) == 2 || len(parts) == 3) {
		schema = parts[len(parts)-2]
	}
	if schema == "" {
		schema = currentSchema
	}
	return tableName{StorableName(schema), StorableName(parts[len(parts)-1])}
}

// StorableName ends a name that is too long with a hash of it, so that two names
// with the same start stay apart.
func StorableName(name string) string {
	storable := strings.ReplaceAll(name, "\x00", string(replacementCharacter))
	if len(storable) <= maxNameBytes {
		return storable
	}
	hash := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("_%x", hash[:4])
	return strings.ToValidUTF8(storable[:maxNameBytes-len(suffix)], "") + suffix
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func (n tableName) quoted() string { return pgx.Identifier{n.schema, n.table}.Sanitize() }

func (n tableName) String() string { return n.schema + "." + n.table }
