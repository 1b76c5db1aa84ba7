package testserver

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// Proxy stands on loopback in front of one server.
type Proxy struct {
	// URI reaches the server through the proxy alone.
	URI     string
	Address string

	listener net.Listener
	mutex    sync.Mutex
	open     map[net.Conn]bool
}

// NewProxy relays bytes, each round trip taking this much longer.
func NewProxy(server string, roundTrip time.Duration) (*Proxy, error) {
	return listen(server, func(client, server net.Conn) {
		go relay(server, client, roundTrip/2)
		relay(client, server, roundTrip/2)
	})
}

func listen(server string, serve func(client, server net.Conn)) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Address: listener.Addr().String(), listener: listener, open: map[net.Conn]bool{}}
	p.URI = "mongodb://" + p.Address + "/?directConnection=true"
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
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

// relay delays each piece without holding up the next, as a long wire does.
func relay(to, from net.Conn, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	wire := make(chan piece, 256)
	go func() {
		defer close(wire)
		buffer := make([]byte, 256<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			wire <- piece{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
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
		_ = client.Close()
	}
	clear(p.open)
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}
