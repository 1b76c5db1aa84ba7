package singer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// ErrOutput marks a failure to write to the target. Nothing can follow it.
var ErrOutput = errors.New("cannot write to the target, which has probably exited; see its log")

// Writer alone owns the output and the state. Progress is recorded only after
// the lines that it covers are written, so every STATE is safe to resume from.
//
// There is no queue: a sender waits until its lines are out, so a slow target
// slows the readers, and memory is bounded by their own buffers.
type Writer struct {
	requests chan request
	done     chan error

	// Only the writing goroutine touches these.
	out         io.Writer
	state       *State
	lastState   []byte
	lastStateAt time.Time
	lineBytes   int  // since the last STATE
	hasCommits  bool // likewise
	err         error
}

type request struct {
	lines  []byte
	commit func()
	reply  chan error
}

// NewWriter starts a writer that follows progress with a STATE once per
// interval, or at once if the interval is zero. A nil state gives no STATE.
func NewWriter(out io.Writer, state *State, interval time.Duration) *Writer {
	w := &Writer{requests: make(chan request), done: make(chan error), out: out, state: state}
	go w.run(interval)
	return w
}

// Write writes whole lines and then calls commit, the only place where tracked
// bookmarks may change. Either may be nil. On an error, commit was not called.
func (w *Writer) Write(ctx context.Context, lines []byte, commit func()) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r := request{lines, commit, make(chan error, 1)}
	select {
	case w.requests <- r:
		return <-r.reply
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Checkpoint writes a STATE now.
func (w *Writer) Checkpoint(ctx context.Context) error {
	return w.Write(ctx, nil, w.writeState)
}

// Close writes the last STATE. No Write may follow or be under way.
func (w *Writer) Close() error {
	close(w.requests)
	return <-w.done
}

func (w *Writer) run(interval time.Duration) {
	var due <-chan time.Time
	for {
		select {
		case r, open := <-w.requests:
			if !open {
				w.writeState()
				w.done <- w.err
				return
			}
			w.serve(r)
			if interval == 0 {
				w.writeState()
			} else if due == nil && w.hasCommits {
				due = time.After(interval)
			}
		case <-due:
			if due = time.After(interval); w.isWorthAState() {
				due = nil
				w.writeState()
			}
		}
	}
}

func (w *Writer) serve(r request) {
	w.write(r.lines)
	err := w.err
	if err == nil && r.commit != nil {
		w.hasCommits = true
		r.commit()
	}
	r.reply <- err
}

// isWorthAState keeps a large state from being most of the output. It waits for
// ten times its size in other lines, or a second for each 10 kB, up to five minutes.
func (w *Writer) isWorthAState() bool {
	size := len(w.lastState)
	return w.lineBytes >= 10*size || time.Since(w.lastStateAt) >= min(time.Duration(size/10_000)*time.Second, 5*time.Minute)
}

func (w *Writer) writeState() {
	if w.state == nil {
		return
	}
	if message := stateMessage(w.state); w.lineBytes > 0 || !bytes.Equal(message, w.lastState) {
		w.write(message)
		w.lastState = message
	}
	w.lineBytes, w.hasCommits, w.lastStateAt = 0, false, time.Now()
}

func (w *Writer) write(lines []byte) {
	if w.err != nil || len(lines) == 0 {
		return
	}
	w.lineBytes += len(lines)
	if _, err := w.out.Write(lines); err != nil {
		w.err = fmt.Errorf("%w (%s)", ErrOutput, err.Error())
	}
}
