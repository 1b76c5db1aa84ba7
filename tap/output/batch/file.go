package batch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"tap-mongodb/singer"
)

// maxFileBytes of JSON go into one file. Targets read a file whole.
const maxFileBytes = 12 << 20

// versionColumn stands in for a RECORD's version, which a row has no place for.
const versionColumn = "_sdc_table_version"

// WithVersion returns the schema of rows that carry a version.
func WithVersion(schema singer.Schema) singer.Schema {
	properties := schema.Properties()
	properties.Set(versionColumn, json.RawMessage(`{"type":["integer","null"]}`))
	return schema.WithProperties(properties)
}

// format writes rows, each a JSON object, to one file.
type format interface {
	add(row []byte) error
	// full reports whether the format has a bound of its own that is reached.
	full() bool
	end() error
}

// File is a batch file being written. It ends by Finish and Announced, or by Discard.
type File struct {
	store  *Store
	stream string
	number int
	local  *os.File
	format format
	ending []byte // takes the place of each row's closing brace
	row    []byte

	rows, size int
}

// Append adds a record.
func (f *File) Append(record []byte) error {
	if f.ending != nil {
		f.row = append(append(f.row[:0], record[:len(record)-1]...), f.ending...)
		if record = f.row; record[1] == ',' {
			record = append(record[:1], record[2:]...) // it had no column of its own
		}
	}
	f.rows, f.size = f.rows+1, f.size+len(record)
	if err := f.format.add(record); err != nil {
		return fmt.Errorf("writing a batch file: %w", err)
	}
	return nil
}

// Full reports whether the file has reached one of its bounds.
func (f *File) Full() bool {
	return f.rows >= f.store.config.Rows || f.size >= maxFileBytes || f.format.full()
}

// Size returns the bytes of JSON that were added.
func (f *File) Size() int { return f.size }

// Finish completes the file, makes it durable, and returns its BATCH message.
func (f *File) Finish(ctx context.Context) ([]byte, error) {
	var uri string
	f.row = nil // it may be large, and the format's end needs the room
	err := errors.Join(f.format.end(), f.local.Sync(), f.local.Close())
	if err == nil {
		uri, err = f.store.storage.publish(ctx, f.local.Name())
	}
	if err != nil {
		return nil, fmt.Errorf("finishing a batch file: %w", err)
	}
	return singer.BatchMessage(f.stream, f.store.config.Encoding, uri), nil
}

// Announced must be called in the commit of the write that holds the BATCH message.
func (f *File) Announced() { f.store.receipt.Through = f.store.settle(f.number) }

// Discard removes a file that was not announced.
func (f *File) Discard() {
	_, _ = f.local.Close(), os.Remove(f.local.Name()) // Finish may have done either
	f.store.settle(f.number)
}
