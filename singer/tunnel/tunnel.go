// Package tunnel reaches TCP servers through an SSH host, and dials that host
// again when its connection breaks or falls silent.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// Error is a failure of the SSH connection itself, and not of a server behind it.
type Error struct{ cause error }

func (e *Error) Error() string { return "ssh_tunnel: " + e.cause.Error() }

// Tunnel is a dialer for a database driver. Names are resolved at the far end,
// so a driver that resolves them itself must be told not to (pgx: LookupFunc).
type Tunnel struct {
	config *Config
	life   context.Context
	end    context.CancelFunc
	// current holds the latest session. A dial takes it out while it replaces it.
	current chan *session
}

// Open logs in to the SSH host.
func Open(ctx context.Context, config *Config) (*Tunnel, error) {
	t := &Tunnel{config: config, current: make(chan *session, 1)}
	t.life, t.end = context.WithCancel(context.Background())
	first, err := t.logIn(ctx)
	if err != nil {
		t.Close()
		return nil, err
	}
	t.current <- first
	return t, nil
}

// Close ends the tunnel and every connection through it.
func (t *Tunnel) Close() { t.end() }

// DialContext connects to an address as the SSH host sees it.
func (t *Tunnel) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	for retried := false; ; retried = true {
		s, err := t.session(ctx)
		if err != nil {
			return nil, err
		}
		channel, err := s.client.DialContext(ctx, network, address)
		if err == nil {
			return s.withDeadlines(channel), nil
		}
		if retried || s.lost.Load() == nil {
			return nil, s.blame(err)
		}
	}
}

// session returns the SSH connection, and makes a new one if it was lost.
func (t *Tunnel) session(ctx context.Context) (*session, error) {
	var s *session
	select {
	case s = <-t.current:
		defer func() { t.current <- s }()
	case <-ctx.Done():
		return nil, &Error{fmt.Errorf("%s does not answer", t.config.address)}
	}
	if s.lost.Load() != nil {
		fresh, err := t.logIn(ctx)
		if err != nil {
			return nil, err
		}
		s = fresh
	}
	return s, nil
}

func (t *Tunnel) logIn(ctx context.Context) (*session, error) {
	address := t.config.address
	if t.life.Err() != nil {
		return nil, &Error{net.ErrClosed}
	}
	socket, err := (&net.Dialer{Timeout: t.config.Patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, &Error{fmt.Errorf("cannot reach %s (%w); check host and port", address, err)}
	}
	hangUp := func() { _ = socket.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	s := &session{Conn: socket, config: t.config}
	connection, channels, requests, err := ssh.NewClientConn(s, address, &t.config.ssh)
	if err != nil {
		return nil, &Error{fmt.Errorf("cannot log in to %s as %s: %w", address, t.config.ssh.User, err)}
	}
	s.client = ssh.NewClient(connection, channels, requests)
	go func() {
		defer context.AfterFunc(t.life, hangUp)()
		s.keepAlive()
	}()
	return s, nil
}

// session is one SSH connection, and the socket that it reads.
type session struct {
	net.Conn
	config *Config
	client *ssh.Client
	lost   atomic.Pointer[Error]
}

// Read bounds the silence on the socket, not the wait for a keepalive's answer,
// which may queue behind much data on a narrow link.
func (s *session) Read(data []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(s.config.Patience))
	n, err := s.Conn.Read(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.lost.CompareAndSwap(nil, &Error{fmt.Errorf("%s was silent for %s", s.config.address, s.config.Patience)})
	}
	if err != nil {
		// This also frees a write that waits for room.
		_ = s.Close()
	}
	return n, err
}

// Close is also called by the SSH library, whatever ends the connection.
func (s *session) Close() error {
	s.lost.CompareAndSwap(nil, &Error{fmt.Errorf("the connection to %s was lost", s.config.address)})
	return s.Conn.Close()
}

// keepAlive makes a live host speak, until the connection ends. A refusal is an answer too.
func (s *session) keepAlive() {
	for err := error(nil); err == nil; _, _, err = s.client.SendRequest("keepalive@openssh.com", true, nil) {
		time.Sleep(s.config.Patience / 5)
	}
}

// blame replaces an error with the loss of the session, if that is its cause.
func (s *session) blame(err error) error {
	if lost := s.lost.Load(); err != nil && lost != nil {
		return lost
	}
	return err
}

// withDeadlines puts a pipe before the channel. Drivers set deadlines, which an
// SSH channel lacks and a pipe has.
func (s *session) withDeadlines(channel net.Conn) net.Conn {
	ours, theirs := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = ours.Close(), channel.Close()
	}
	go relay(channel, ours)
	go relay(ours, channel)
	return &forwarded{theirs, s}
}

// forwarded is a connection through a session.
type forwarded struct {
	net.Conn
	session *session
}

func (f *forwarded) Read(data []byte) (int, error) {
	n, err := f.Conn.Read(data)
	return n, f.session.blame(err)
}

func (f *forwarded) Write(data []byte) (int, error) {
	n, err := f.Conn.Write(data)
	return n, f.session.blame(err)
}

// SetReadDeadline leaves it to the next Read to report a closed pipe, with its cause.
func (f *forwarded) SetReadDeadline(deadline time.Time) error {
	_ = f.Conn.SetReadDeadline(deadline)
	return nil
}

// SetWriteDeadline leaves it to the next Write to report a closed pipe, with its cause.
func (f *forwarded) SetWriteDeadline(deadline time.Time) error {
	_ = f.Conn.SetWriteDeadline(deadline)
	return nil
}

// InDialer marks the error for callers that do not know this package.
func (*Error) InDialer() {}
