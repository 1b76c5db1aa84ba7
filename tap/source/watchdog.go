package source

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// defaultPatience is the silence after which the server is asked about a request.
	defaultPatience = 10 * time.Second
	// defaultBlindBound is the first bound on a silence that the server cannot explain.
	defaultBlindBound = 5 * time.Minute
	// lastBlindBound is the silence after which such a request is not tried for longer.
	lastBlindBound = 2 * time.Hour
	// busyBound is how long a server may work on one request. A stuck lock looks like work.
	busyBound = 6 * time.Hour
	// writeBytes are sent at a time, so that a long request shows its progress.
	writeBytes = 64 << 10
)

// stallError ends a request whose connection fell silent. It must not be a
// net.Error timeout: only for other errors does the driver drop the pooled
// connections, which have most likely died with this one.
type stallError struct {
	address string
	silence time.Duration
	// unexplained is why the server could not be asked, if it could not.
	unexplained error
	// busy says that the server is still working on the request.
	busy bool
}

func (e *stallError) Error() string {
	if e.busy {
		return fmt.Sprintf("%s has been working on a request for %s with no reply; see db.currentOp() for what it waits for", e.address, e.silence.Round(time.Minute))
	}
	text := fmt.Sprintf("the connection to %s fell silent for %s", e.address, e.silence.Round(100*time.Millisecond))
	if e.unexplained != nil {
		return fmt.Sprintf("%s, and the tap cannot tell whether the server is still at work (%s)", text, innermost(e.unexplained))
	}
	return text + ", though the server is not working on the request"
}

// mayNeedLonger reports whether the request may have been alive, and deserves a longer wait.
func (e *stallError) mayNeedLonger() bool { return e.unexplained != nil && e.silence < lastBlindBound }

// watchdog is the driver's dialer. It closes connections that have died without
// a word. A timeout cannot do that, because a sort or a selective filter is
// rightly silent for minutes. So it asks the server what it is working on.
type watchdog struct {
	dialer     options.ContextDialer
	ask        func(ctx context.Context, address string) (activity, error)
	patience   time.Duration
	blindBound time.Duration

	mutex     sync.Mutex
	lastBlind struct { // the latest request that was given up unexplained
		at    time.Time
		bound time.Duration
	}
}

// DialContext implements the driver's ContextDialer.
func (w *watchdog) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := w.dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: connection, address: address}
	s.life, s.end = context.WithCancelCause(context.Background())
	go w.guard(s)
	return s, nil
}

func (w *watchdog) guard(s *socket) {
	for s.sleep(w.patience / 10) {
		if current := s.waiting.Load(); current != nil && time.Since(current.since) >= w.patience {
			if stall := w.investigate(s, current); stall != nil {
				s.end(stall)
				_ = s.Conn.Close()
			}
		}
	}
}

// investigate returns nil once the wait is over. The server must deny the
// request twice, since after the first time its reply may be on the way.
func (w *watchdog) investigate(s *socket, current *wait) *stallError {
	for denied := false; s.waiting.Load() == current; {
		running, err := w.ask(s.life, s.address)
		silence, pause := time.Since(current.since), w.patience/2
		switch {
		case s.waiting.Load() != current:
			return nil
		case err == nil && !running.includes(current.sent, w.patience):
			if denied {
				return &stallError{address: s.address, silence: silence}
			}
			denied = true
		case err != nil && w.givesUp(current.since):
			return &stallError{address: s.address, silence: silence, unexplained: err}
		case silence >= busyBound:
			return &stallError{address: s.address, silence: silence, busy: true}
		default:
			// Each question costs a login, so a long query is asked about less often.
			denied, pause = false, min(max(pause, silence/4), 6*w.patience)
		}
		for next := time.Now().Add(pause); time.Now().Before(next) && s.waiting.Load() == current; {
			if !s.sleep(w.patience / 10) {
				return nil
			}
		}
	}
	return nil
}

// givesUp bounds a silence that the server cannot explain. A wait that begins
// soon after one was given up is likely its retry, and gets twice as long.
func (w *watchdog) givesUp(since time.Time) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	bound := w.blindBound
	switch gap := since.Sub(w.lastBlind.at); {
	case gap < 0:
		bound = w.lastBlind.bound
	case gap < retryLimit:
		bound = 2 * w.lastBlind.bound
	}
	if time.Since(since) < bound {
		return false
	}
	w.lastBlind.at, w.lastBlind.bound = time.Now(), bound
	return true
}

// socket is a connection that shows what it is waiting for. The driver uses it
// for one request at a time, and reads only while a reply is due.
type socket struct {
	net.Conn
	address string
	life    context.Context
	end     context.CancelCauseFunc

	sent    atomic.Pointer[wait] // the latest write
	waiting atomic.Pointer[wait]
	// bounded is set while the driver has a deadline, as for handshakes and heartbeats.
	bounded atomic.Bool
}

// wait is one read or write that has not moved a byte yet.
type wait struct {
	sent  time.Time // when the request went out
	since time.Time
}

func (s *socket) Read(data []byte) (int, error) {
	if request := s.sent.Load(); request != nil && !s.bounded.Load() {
		s.waiting.Store(&wait{request.sent, time.Now()})
	}
	n, err := s.Conn.Read(data)
	return n, s.finish(err)
}

func (s *socket) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		now := time.Now()
		s.sent.Store(&wait{now, now})
		if !s.bounded.Load() {
			s.waiting.Store(s.sent.Load())
		}
		var n int
		n, err = s.Conn.Write(data[written:min(len(data), written+writeBytes)])
		written += n
	}
	return written, s.finish(err)
}

// finish ends a wait, and gives the watchdog's reason if that closed the socket.
func (s *socket) finish(err error) error {
	s.waiting.Store(nil)
	if err != nil && s.life.Err() != nil {
		return context.Cause(s.life)
	}
	return err
}

func (s *socket) SetReadDeadline(deadline time.Time) error {
	s.bounded.Store(!deadline.IsZero())
	return s.Conn.SetReadDeadline(deadline)
}

func (s *socket) SetWriteDeadline(deadline time.Time) error {
	s.bounded.Store(!deadline.IsZero())
	return s.Conn.SetWriteDeadline(deadline)
}

func (s *socket) Close() error {
	s.end(net.ErrClosed)
	return s.Conn.Close()
}

// sleep reports whether the socket is still open afterwards.
func (s *socket) sleep(duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-s.life.Done():
		return false
	}
}
