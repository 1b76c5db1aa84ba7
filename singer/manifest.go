package singer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

const batchReadBytes = 256 << 10

// ReadBatch streams the records in the files of a BATCH message. Each record
// is good until visit returns.
func ReadBatch(encoding Encoding, manifest []string, visit func(record []Field) error) error {
	if encoding.Format != "jsonl" {
		return fmt.Errorf("batch files in the format %q cannot be loaded; set the tap's batch_config.encoding.format to jsonl", encoding.Format)
	}
	if encoding.Compression != "" && encoding.Compression != "none" && encoding.Compression != "gzip" {
		return fmt.Errorf("batch files compressed by %q cannot be loaded; set the tap's batch_config.encoding.compression to gzip or none", encoding.Compression)
	}
	for _, uri := range manifest {
		file, err := openBatchFile(uri)
		if err != nil {
			return err
		}
		err = readRecords(file, encoding.Compression == "gzip", visit)
		if err = errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("batch file %s: %w", file.Name(), err)
		}
	}
	return nil
}

func openBatchFile(uri string) (*os.File, error) {
	path := uri
	if scheme, rest, isURL := strings.Cut(uri, "://"); isURL {
		if scheme != "file" && scheme != "local" {
			return nil, fmt.Errorf("batch files at %s:// cannot be loaded; set the tap's batch_config.storage.root to a local folder", scheme)
		}
		if path = rest; filepath.VolumeName(strings.TrimPrefix(rest, "/")) != "" {
			path = strings.TrimPrefix(rest, "/")
		}
	}
	// Some taps write the path as it is, and others percent-encode it.
	file, err := os.Open(path)
	if decoded, invalid := url.PathUnescape(path); errors.Is(err, fs.ErrNotExist) && invalid == nil {
		file, err = os.Open(decoded)
	}
	if err != nil {
		return nil, fmt.Errorf("batch file: %w", err)
	}
	return file, nil
}

func readRecords(in io.Reader, compressed bool, visit func([]Field) error) (err error) {
	if compressed {
		if in, err = gzip.NewReader(in); errors.Is(err, io.EOF) {
			return errors.New("it is empty, and so not gzip")
		} else if err != nil {
			return err
		}
	}
	lines := newObjectLines(in, batchReadBytes)
	var record []Field
	parse := func(start int) (end int) {
		record, end = lines.json.fields(record[:0], start)
		return end
	}
	for {
		if err := lines.next(parse); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(record); err != nil {
			return fmt.Errorf("line %d: %w", lines.number, err)
		}
	}
}
