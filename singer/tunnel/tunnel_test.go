package tunnel_test

import (
	"encoding/json"
	"io"
	"net"
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/singer/tunnel"
	"tap-mongodb/tap/testserver"
)

const patience = 2 * time.Second

// openToEcho returns a function that dials an echo server through a new SSH host.
func openToEcho(t *testing.T) (*testserver.SSH, func() (net.Conn, error)) {
	t.Parallel()
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = echo.Close() })
	go func() {
		for client, err := echo.Accept(); err == nil; client, err = echo.Accept() {
			go func() { _, _ = io.Copy(client, client) }()
		}
	}()
	host, err := testserver.StartSSH(echo.Addr().String())
	Check(t, err)
	t.Cleanup(host.Close)

	var settings tunnel.Settings
	text, _ := json.Marshal(host.Setting())
	Check(t, json.Unmarshal(text, &settings))
	config, err := settings.Resolve()
	Check(t, err)
	config.Patience = patience
	opened, err := tunnel.Open(t.Context(), config)
	Check(t, err)
	t.Cleanup(opened.Close)
	return host, func() (net.Conn, error) { return opened.DialContext(t.Context(), "tcp", echo.Addr().String()) }
}

func ping(connection net.Conn) error {
	_, err := connection.Write([]byte("x"))
	if err == nil {
		_, err = connection.Read(make([]byte, 1))
	}
	return err
}

func TestAFrozenHostIsBlamedAndDialledAgain(t *testing.T) {
	host, dial := openToEcho(t)
	old, err := dial()
	Check(t, err)
	host.Freeze()
	fresh, err := dial()
	Check(t, err)
	Check(t, ping(fresh))
	Contains(t, ping(old).Error(), "ssh_tunnel", "silent")

	host.Close()
	Contains(t, ping(fresh).Error(), "ssh_tunnel", "lost")
	_, err = dial()
	Contains(t, err.Error(), "ssh_tunnel", "cannot reach")
}

func TestAnIdleTunnelStaysOpen(t *testing.T) {
	_, dial := openToEcho(t)
	connection, err := dial()
	Check(t, err)
	time.Sleep(patience * 3 / 2)
	Check(t, ping(connection))
}
