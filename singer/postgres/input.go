package postgres

import (
	"io"
	"time"
)

const (
	// smallReadBytes is the least that a pipe holds, so a full one never causes a pause.
	smallReadBytes = 4 << 10
	gatherPause    = time.Millisecond
)

// gatheringReader pauses after a small read, so that the next finds more.
// Meltano writes each line by itself, and waking for each one costs both sides
// more than the line does.
type gatheringReader struct {
	in           io.Reader
	lastWasSmall bool
}

func (g *gatheringReader) Read(buffer []byte) (int, error) {
	if g.lastWasSmall {
		time.Sleep(gatherPause)
	}
	n, err := g.in.Read(buffer)
	g.lastWasSmall = n < min(smallReadBytes, len(buffer))
	return n, err
}
