package testserver

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"sync/atomic"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
)

// SSH is an SSH host behind a Proxy. It forwards to one address only.
type SSH struct {
	*Proxy
	// PrivateKey logs in as any user, and is locked with SSHPassphrase.
	PrivateKey string
	HostKey    ssh.PublicKey
	// Forwarded counts the requests to forward a connection.
	Forwarded atomic.Int64

	server *sshserver.Server
}

// SSHPassphrase opens an SSH's PrivateKey.
const SSHPassphrase = "open sesame"

// NewSSHKey returns a new key, and its signer.
func NewSSHKey() (ed25519.PrivateKey, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(nil)
	return key, must(ssh.NewSignerFromKey(must(key, err)))
}

// StartSSH starts a host that forwards to the destination.
func StartSSH(destination string) (*SSH, error) {
	userKey, user := NewSSHKey()
	_, host := NewSSHKey()
	locked := must(ssh.MarshalPrivateKeyWithPassphrase(userKey, "", []byte(SSHPassphrase)))
	s := &SSH{PrivateKey: string(pem.EncodeToMemory(locked)), HostKey: host.PublicKey()}
	s.server = &sshserver.Server{
		HostSigners: []sshserver.Signer{host},
		PublicKeyHandler: func(_ sshserver.Context, key sshserver.PublicKey) bool {
			return sshserver.KeysEqual(key, user.PublicKey())
		},
		ChannelHandlers: map[string]sshserver.ChannelHandler{"direct-tcpip": sshserver.DirectTCPIPHandler},
		LocalPortForwardingCallback: func(_ sshserver.Context, host string, port uint32) bool {
			s.Forwarded.Add(1)
			return fmt.Sprint(host, ":", port) == destination
		},
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() { _ = s.server.Serve(listener) }()
	s.Proxy, err = NewProxy(listener.Addr().String(), Link{})
	return s, err
}

// Setting returns an ssh_tunnel setting that logs in to the host.
func (s *SSH) Setting() map[string]any {
	address := s.listener.Addr().(*net.TCPAddr)
	return map[string]any{
		"host": address.IP.String(), "port": address.Port, "username": "u", "private_key": s.PrivateKey,
		"private_key_password": SSHPassphrase, "host_key": string(ssh.MarshalAuthorizedKey(s.HostKey)),
	}
}

// Close stops the host.
func (s *SSH) Close() {
	s.Proxy.Close()
	_ = s.server.Close()
}
