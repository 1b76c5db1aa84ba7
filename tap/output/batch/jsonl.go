package batch

import (
	"bufio"
	"io"

	"github.com/klauspost/compress/gzip"
)

type jsonl struct {
	buffer *bufio.Writer
	gzip   *gzip.Writer
}

func newJSONL(out io.Writer, compressed bool) *jsonl {
	j := &jsonl{}
	if compressed {
		j.gzip, _ = gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
		out = j.gzip
	}
	j.buffer = bufio.NewWriterSize(out, 256<<10)
	return j
}

func (j *jsonl) add(row []byte) error {
	_, _ = j.buffer.Write(row) // the next write repeats its error
	return j.buffer.WriteByte('\n')
}

func (j *jsonl) full() bool { return false }

func (j *jsonl) end() error {
	if err := j.buffer.Flush(); err != nil || j.gzip == nil {
		return err
	}
	return j.gzip.Close()
}
