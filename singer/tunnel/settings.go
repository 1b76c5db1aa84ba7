package tunnel

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// Settings is the ssh_tunnel setting.
type Settings struct {
	Host               string `json:"host"`
	Port               int    `json:"port"`
	Username           string `json:"username"`
	PrivateKey         string `json:"private_key"`
	PrivateKeyPassword string `json:"private_key_password"`
	HostKey            string `json:"host_key"`
}

// Config is Settings that have been checked, with their keys read.
type Config struct {
	// Patience is how long the SSH host may stay silent before it is dialled again.
	Patience time.Duration

	address string
	ssh     ssh.ClientConfig
}

// Resolve checks the settings without touching the network. No error quotes a key.
func (s *Settings) Resolve() (*Config, error) {
	text, err := ReadPEM(s.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("private_key: %w", err)
	}
	signer, err := ssh.ParsePrivateKey(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(s.PrivateKeyPassword)); err != nil {
			return nil, errors.New("private_key is encrypted, and private_key_password does not open it")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("private_key: %w", err)
	}
	config := &Config{
		Patience: 10 * time.Second,
		address:  net.JoinHostPort(s.Host, strconv.Itoa(cmp.Or(s.Port, 22))),
		ssh:      ssh.ClientConfig{User: s.Username, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}},
	}
	return config, config.trust(s.HostKey)
}

// trust also limits the key algorithms to those that can be verified, or the
// host might offer another of its keys.
func (c *Config) trust(hostKey string) error {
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
