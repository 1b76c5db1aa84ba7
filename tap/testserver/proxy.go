package testserver

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Proxy stands on loopback in front of one server.
type Proxy struct {
	// URI reaches the server through the proxy alone.
	URI     string
	Address string

	listener net.Listener
	mutex    sync.Mutex
	open     map[*valve]bool
	// untilFreeze counts down the bytes that clients get before FreezeAfter acts.
	untilFreeze atomic.Int64
}

// Link is what a proxy does to the traffic. The zero Link does nothing.
type Link struct {
	RoundTrip time.Duration
	// Megabits a second are shared by all connections.
	Megabits int
}

const pieceBytes = 256 << 10

// NewProxy relays bytes as over the link.
func NewProxy(server string, link Link) (*Proxy, error) {
	width := rate.NewLimiter(rate.Inf, pieceBytes)
	if link.Megabits > 0 {
		width.SetLimit(rate.Limit(link.Megabits) * 1e6 / 8)
	}
	return listen(server, func(client, server net.Conn) {
		go relay(server, client, link.RoundTrip/2, width)
		relay(client, server, link.RoundTrip/2, width)
	})
}

func listen(server string, serve func(client, server net.Conn)) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Address: listener.Addr().String(), listener: listener, open: map[*valve]bool{}}
	p.URI = "mongodb://" + p.Address + "/?directConnection=true"
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			client := &valve{Conn: socket, proxy: p, closed: make(chan struct{})}
			p.mutex.Lock()
			p.open[client] = true
			p.mutex.Unlock()
			go func() {
				defer client.Close()
				if upstream, err := net.Dial("tcp", server); err == nil {
					defer upstream.Close()
					serve(client, upstream)
				}
			}()
		}
	}()
	return p, nil
}

// valve is a client's connection, which can be frozen.
type valve struct {
	net.Conn
	proxy  *Proxy
	frozen atomic.Bool
	closed chan struct{}
}

func (v *valve) Read(data []byte) (int, error) {
	n, err := v.Conn.Read(data)
	if v.frozen.Load() {
		<-v.closed
		return 0, net.ErrClosed
	}
	return n, err
}

func (v *valve) Write(data []byte) (int, error) {
	if v.frozen.Load() {
		return len(data), nil
	}
	if left := v.proxy.untilFreeze.Add(-int64(len(data))); left <= 0 && left+int64(len(data)) > 0 {
		v.proxy.Freeze()
	}
	return v.Conn.Write(data)
}

// Close keeps from a frozen client that the server has hung up.
func (v *valve) Close() error {
	if v.frozen.Load() {
		return nil
	}
	return v.Conn.Close()
}

func (v *valve) cut() {
	close(v.closed)
	_ = v.Conn.Close()
}

// relay delays each piece without holding up the next, as a long wire does.
func relay(to, from net.Conn, delay time.Duration, width *rate.Limiter) {
	type piece struct {
		data []byte
		due  time.Time
	}
	wire := make(chan piece, 256)
	go func() {
		defer close(wire)
		buffer := make([]byte, pieceBytes)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			wire <- piece{bytes.Clone(buffer[:n]), time.Now().Add(delay + width.ReserveN(time.Now(), n).Delay())}
		}
	}()
	for piece := range wire {
		time.Sleep(time.Until(piece.due))
		if _, err := to.Write(piece.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}

// Cut breaks every open connection. New ones still get through.
func (p *Proxy) Cut() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for client := range p.open {
		client.cut()
	}
	clear(p.open)
}

// Freeze stops forwarding on every open connection, and closes none of them,
// as a firewall does that has forgotten them. New ones still get through.
func (p *Proxy) Freeze() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for client := range p.open {
		client.frozen.Store(true)
	}
}

// FreezeAfter calls Freeze once clients have been sent about this many bytes more.
func (p *Proxy) FreezeAfter(bytes int64) { p.untilFreeze.Store(bytes) }

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}
