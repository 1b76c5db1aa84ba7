package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// Tunnel is the ssh_tunnel setting.
type Tunnel struct {
	Host               string `json:"host"`
	Port               int    `json:"port"`
	Username           string `json:"username"`
	PrivateKey         string `json:"private_key"`
	PrivateKeyPassword string `json:"private_key_password"`
	HostKey            string `json:"host_key"`
}

type tunnelConfig struct {
	address string
	ssh     ssh.ClientConfig
}

func (t *Tunnel) resolve() (*tunnelConfig, error) {
	text, err := readPEM(t.PrivateKey)
	if err != nil {
		return nil, label("private_key", err)
	}
	signer, err := ssh.ParsePrivateKey(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(t.PrivateKeyPassword)); err != nil {
			return nil, errors.New("private_key is encrypted, and private_key_password does not open it")
		}
	}
	if err != nil {
		return nil, label("private_key", err)
	}
	config := &tunnelConfig{
		address: net.JoinHostPort(t.Host, strconv.Itoa(t.Port)),
		ssh:     ssh.ClientConfig{User: t.Username, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}},
	}
	return config, config.trust(t.HostKey)
}

// trust also limits the key algorithms to those that can be verified, or the
// host might offer another of its keys.
func (c *tunnelConfig) trust(hostKey string) error {
	var verify ssh.HostKeyCallback
	if hostKey != "" {
		// This also reads a line of known_hosts: the host name passes for options.
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(hostKey))
		if err != nil {
			return errors.New("host_key is not a public key like `ssh-ed25519 AAAA…`; ssh-keyscan prints it")
		}
		verify, c.ssh.HostKeyAlgorithms = ssh.FixedHostKey(key), []string{key.Type()}
		if key.Type() == ssh.KeyAlgoRSA {
			c.ssh.HostKeyAlgorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
		}
	} else {
		home, _ := os.UserHomeDir()
		known, err := knownhosts.NewDB(filepath.Join(home, ".ssh", "known_hosts"))
		if err != nil {
			return fmt.Errorf("the host cannot be verified (%w); set host_key to the key that ssh-keyscan prints", err)
		}
		verify, c.ssh.HostKeyAlgorithms = known.HostKeyCallback(), known.HostKeyAlgorithms(c.address)
	}
	c.ssh.HostKeyCallback = func(host string, remote net.Addr, key ssh.PublicKey) error {
		if verify(host, remote, key) != nil {
			return fmt.Errorf("the host's key (%s) is not the one in host_key or known_hosts; if you trust it, set host_key", ssh.FingerprintSHA256(key))
		}
		return nil
	}
	return nil
}

// tunnel is the driver's dialer. Names are resolved at the far end, so replica
// set discovery and TLS host names work as they do there.
type tunnel struct {
	*tunnelConfig
	mutex  sync.Mutex
	client *ssh.Client
}

func openTunnel(ctx context.Context, config *tunnelConfig) (*tunnel, error) {
	t := &tunnel{tunnelConfig: config}
	_, err := t.connect(ctx)
	return t, err
}

// connect returns the SSH connection, and makes a new one if it was lost.
func (t *tunnel) connect(ctx context.Context) (*ssh.Client, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.client != nil {
		return t.client, nil
	}
	socket, err := (&net.Dialer{Timeout: selectionTimeout}).DialContext(ctx, "tcp", t.address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s (%w); check host and port", t.address, err)
	}
	handshake := time.AfterFunc(selectionTimeout, func() { _ = socket.Close() })
	defer handshake.Stop()
	connection, channels, requests, err := ssh.NewClientConn(socket, t.address, &t.ssh)
	if err != nil {
		return nil, fmt.Errorf("cannot log in to %s as %s: %w", t.address, t.ssh.User, err)
	}
	client := ssh.NewClient(connection, channels, requests)
	t.client = client
	go func() {
		_ = client.Wait()
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.client = nil
	}()
	return client, nil
}

// DialContext implements the driver's ContextDialer.
func (t *tunnel) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	client, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	channel, err := client.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	// The driver sets deadlines, which an SSH channel lacks and a pipe has.
	ours, theirs := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	go relay(channel, ours)
	go relay(ours, channel)
	return theirs, nil
}

func (t *tunnel) close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.client != nil {
		_ = t.client.Close()
	}
}
