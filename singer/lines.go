package singer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/segmentio/asm/utf8"
)

const (
	readBytes = 1 << 20
	// maxReadLineBytes keeps input with no line ends from taking all memory.
	maxReadLineBytes = 512 << 20
)

// objectLines reads text with one JSON object on each line.
type objectLines struct {
	input  *bufio.Scanner
	json   scanner
	number int
	// searched is how much of an incomplete line is known to have no line end.
	searched int
	// unended is set for a last line that has no line end.
	unended bool
}

func newObjectLines(in io.Reader, bufferBytes int) *objectLines {
	l := &objectLines{input: bufio.NewScanner(in)}
	l.input.Buffer(make([]byte, bufferBytes), maxReadLineBytes)
	l.input.Split(l.split)
	return l
}

// split is bufio.ScanLines, but does not search a long line again after each read.
func (l *objectLines) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexByte(data[l.searched:], '\n'); end >= 0 {
		end, l.searched = end+l.searched, 0
		return end + 1, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		l.searched, l.unended = 0, true
		return len(data), data, nil
	}
	l.searched = len(data)
	return 0, nil, nil
}

// next has parse scan the object on the next line that is not blank. It returns
// io.EOF after the last. Its errors never quote the line, which holds user data.
func (l *objectLines) next(parse func(start int) (end int)) error {
	for l.input.Scan() {
		l.number++
		l.json.text = l.input.Bytes()
		start := l.json.skipSpace(0)
		if start == len(l.json.text) {
			continue
		}
		switch whole := l.json.skipSpace(parse(start)) == len(l.json.text); {
		case !whole && l.unended:
			return errors.Join(fmt.Errorf("line %d is cut short: its writer stopped in the middle of it", l.number), l.input.Err())
		case !whole:
			return fmt.Errorf("line %d is not a JSON object", l.number)
		case !utf8.Valid(l.json.text):
			return fmt.Errorf("line %d is not UTF-8", l.number)
		}
		return nil
	}
	if err := l.input.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MB", l.number+1, maxReadLineBytes>>20)
	} else if err != nil {
		return err
	}
	return io.EOF
}
