package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"tap-mongodb/tap/output"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/record"
)

// The first byte of a value in the piles says what follows.
const (
	fromSource = 's' // its digests, and the document's _id
	fromTable  = 't' // its digest
	onItsWay   = 'w'
	firstLook  = '1' // a difference
	secondLook = '2'
)

// Fault is how a row is wrong.
type Fault byte

// A Repeated row has the key of another.
const (
	Missing Fault = iota
	Extra
	Different
	Repeated
)

// Difference is one wrong row. Its slices are good until the function that gets it returns.
type Difference struct {
	Fault Fault
	// Key is the JSON of the key's values, with commas between.
	Key []byte
	// ID is the document's, unless the row is extra or from a view that has none.
	ID bson.RawValue
	// Deletable says that the table can mark a row as deleted.
	Deletable bool
	// columns has a byte for each, which is 1 if it differs.
	columns []byte
	// sign is the same as long as neither side changes.
	sign uint64
}

func (d Difference) appendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(append(dst, byte(d.Fault)), d.sign)
	return append(append(append(dst, d.columns...), byte(d.ID.Type)), d.ID.Value...)
}

func (t *storedTable) parseDifference(key, text []byte) Difference {
	columns, id := text[9:9+len(t.columns)], text[9+len(t.columns):]
	return Difference{
		Fault: Fault(text[0]), Key: key, ID: bson.RawValue{Type: bson.Type(id[0]), Value: id[1:]}, Deletable: t.marksDeletes,
		columns: columns, sign: binary.LittleEndian.Uint64(text[1:]),
	}
}

// comparison is that of one table.
type comparison struct {
	verifier *Verifier
	stream   Stream
	output   int
	table    *storedTable

	// suspects holds the differences of each look, and the keys that are on their way.
	suspects piles
	rows     int64
}

// diverted sends the key and the value of each of the output's records to some piles.
func (c *comparison) diverted(to *piles, side byte) output.Divert {
	return func() output.RecordFunc {
		digester, value := c.table.newDigester(), []byte{side}
		return func(row *record.Row, output int, text []byte) error {
			if output != c.output {
				return nil
			}
			var key []byte
			if key, value = digester.record(value[:1], text); side == onItsWay {
				return to.add(key, value[:1])
			}
			value = append(append(value, byte(row.ID.Type)), row.ID.Value...)
			return to.add(key, value)
		}
	}
}

// look reads both sides once, and returns the number of differences. The table's
// moment comes first, so a row that has no document is never a newer insert.
func (c *comparison) look(ctx context.Context, task *progress.Task, side byte) (found int, err error) {
	var both piles
	defer both.close()
	if err := c.verifier.Warehouse.freeze(ctx); err != nil {
		return 0, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.verifier.scan(ctx, c.stream, task, c.diverted(&both, fromSource)) })
	group.Go(func() error {
		digester, value := c.table.newDigester(), []byte{fromTable}
		c.rows = 0
		return c.verifier.Warehouse.read(ctx, c.table, func(values [][]byte) error {
			var key []byte
			key, value = digester.row(value[:1], values)
			c.rows++
			return both.add(key, value)
		})
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	value, columns := []byte{side}, make([]byte, len(c.table.columns))
	err = both.groups(func(key []byte, values [][]byte) error {
		difference, differs := c.table.judge(values, columns)
		if !differs {
			return nil
		}
		found, value = found+1, difference.appendTo(value[:1])
		return c.suspects.add(key, value)
	})
	return found, err
}

// judge compares what both sides have under one key. Several documents may have
// it, if the user has chosen the key; the row may then be any one's.
func (l *layout) judge(values [][]byte, columns []byte) (d Difference, differs bool) {
	size, variants := l.digestBytes(), 1
	if l.zone != nil {
		variants = 2
	}
	var row []byte
	rows := 0
	for _, value := range values {
		if d.sign += binary.LittleEndian.Uint64(value[1:]); value[0] == fromTable {
			row, rows = value[1:], rows+1
		}
	}
	clear(columns)
	d.Fault, d.columns = Extra, columns
	fewest := len(columns) + 1
	for _, value := range values {
		if value[0] != fromSource {
			continue
		}
		id := value[1+variants*size:]
		d.ID = bson.RawValue{Type: bson.Type(id[0]), Value: id[1:]}
		if rows != 1 {
			d.Fault = []Fault{Missing, Repeated}[min(rows, 1)]
			break
		}
		for digest := range slices.Chunk(value[1:1+variants*size], size) {
			if bytes.Equal(digest[:8], row[:8]) {
				return d, false
			}
			if d.Fault = Different; markColumns(nil, digest, row) < fewest {
				fewest = markColumns(columns, digest, row)
			}
		}
	}
	return d, true
}

// markColumns counts the columns in which two digests differ, and marks them if marks is not nil.
func markColumns(marks, a, b []byte) (count int) {
	clear(marks)
	for at := 8; at < len(a); at += 2 {
		if a[at] != b[at] || a[at+1] != b[at+1] {
			if count++; marks != nil {
				marks[(at-8)/2] = 1
			}
		}
	}
	return count
}

// settle calls each for the differences that are not on their way and, after two
// looks, were the same in both. It returns the number of the others.
func (c *comparison) settle(lastLook byte, each func(Difference) error) (excused int64, err error) {
	err = c.suspects.groups(func(key []byte, values [][]byte) error {
		var looks [2]Difference
		isOnItsWay := false
		for _, value := range values {
			if value[0] == onItsWay {
				isOnItsWay = true
			} else {
				looks[value[0]-firstLook] = c.table.parseDifference(key, value[1:])
			}
		}
		switch last := looks[lastLook-firstLook]; {
		case last.Key == nil:
		case isOnItsWay || looks[0].Key == nil || looks[0].sign != last.sign:
			excused++
		default:
			return each(last)
		}
		return nil
	})
	return excused, err
}
