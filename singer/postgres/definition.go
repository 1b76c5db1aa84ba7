package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// definition is a table as the catalog described it at one time.
type definition struct {
	columns map[string]column
	// uniqueKeys lists the column numbers of each index that ON CONFLICT can use.
	uniqueKeys [][]int
}

// column is a column that exists.
type column struct {
	sqlType sqlType
	number  int
	// catalogOID differs from the type's for a domain, an array or a varchar.
	catalogOID uint32
	// looseCollation is set if different strings can be equal in it.
	looseCollation bool
}

const (
	// A domain is described by its base type.
	columnsSQL = `SELECT attname, attnum, atttypid, format_type(base.oid, -1), base.typcategory = 'A',
			CASE base.typcategory WHEN 'A' THEN base.typelem ELSE base.oid END, greatest(atttypmod, own.typtypmod),
			(SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation)
		FROM pg_attribute JOIN pg_type own ON own.oid = atttypid JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
		WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped`

	uniqueKeysSQL = `SELECT indkey, indnkeyatts FROM pg_index
		WHERE indrelid = $1::regclass AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL`
)

// change is statements about a table, and whether their transaction ends once it is described.
type change struct {
	table      tableName
	statements []string
	commit     bool
}

// describeAfter returns the definition of each table after its change.
func describeAfter(ctx context.Context, connection *pgconn.PgConn, changes ...change) (definitions []*definition, err error) {
	batch := newBatch()
	for _, each := range changes {
		queue(batch, each.statements...)
		batch.ExecParams(columnsSQL, textParameters(each.table.quoted()), nil, nil, nil)
		batch.ExecParams(uniqueKeysSQL, textParameters(each.table.quoted()), nil, nil, nil)
		if each.commit {
			queue(batch, "COMMIT")
		}
	}
	results, err := connection.ExecBatch(ctx, batch).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, each := range changes {
		results = results[len(each.statements):]
		if definitions, results = append(definitions, parseDefinition(results[0].Rows, results[1].Rows)), results[2:]; each.commit {
			results = results[1:]
		}
	}
	return definitions, nil
}

func parseDefinition(columns, uniqueKeys [][][]byte) *definition {
	number := func(text []byte) int {
		n, _ := strconv.Atoi(string(text)) // the catalog's numbers are valid
		return n
	}
	s := &definition{columns: map[string]column{}}
	for _, row := range columns {
		s.columns[string(row[0])] = column{
			number: number(row[1]), catalogOID: uint32(number(row[2])), looseCollation: string(row[7]) == "t",
			sqlType: catalogType(string(row[3]), uint32(number(row[5])), number(row[6]), string(row[4]) == "t"),
		}
	}
	for _, row := range uniqueKeys {
		var key []int
		for _, column := range strings.Fields(string(row[0]))[:number(row[1])] {
			key = append(key, number([]byte(column)))
		}
		s.uniqueKeys = append(s.uniqueKeys, key)
	}
	return s
}
