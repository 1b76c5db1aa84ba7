package postgres

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mongodb/singer/tunnel"
)

// stockAuthority is target-postgres's default, which Meltano may pass on though no such file exists.
const stockAuthority = "~/.postgresql/root.crl"

// tlsSettings is what the ssl_ settings ask for. The zero value leaves libpq's defaults.
type tlsSettings struct {
	mode         string
	authorities  *x509.CertPool
	certificates []tls.Certificate
}

func (s *connectionSettings) readTLS() (t tlsSettings, err error) {
	if s.SSLEnable {
		if t.authorities, err = readAuthorities(s.CertificateAuthority); err != nil {
			return t, fmt.Errorf("ssl_certificate_authority: %w", err)
		}
		// As in libpq, an authority that is given is used.
		if t.mode = s.SSLMode; t.mode == "require" && t.authorities != nil {
			t.mode = "verify-ca"
		}
	}
	if !s.ClientCertificateEnable {
		return t, nil
	}
	certificate, err := tunnel.ReadPEM(s.ClientCertificate)
	if err != nil {
		return t, fmt.Errorf("ssl_client_certificate: %w", err)
	}
	key, err := tunnel.ReadPEM(s.ClientPrivateKey)
	if err != nil {
		return t, fmt.Errorf("ssl_client_private_key: %w", err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return t, fmt.Errorf("ssl_client_certificate and ssl_client_private_key: %w", err)
	}
	t.certificates = []tls.Certificate{pair}
	return t, nil
}

func readAuthorities(setting string) (*x509.CertPool, error) {
	text, err := tunnel.ReadPEM(setting)
	if err != nil && (setting == "" || setting == stockAuthority) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("it holds no certificate")
	}
	return pool, nil
}

// apply sets the keys in memory, since a connection string can only name files.
func (t tlsSettings) apply(config *pgconn.Config) {
	attempts := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		attempts = append(attempts, fallback.TLSConfig)
	}
	for _, attempt := range attempts {
		if attempt != nil && t.authorities != nil {
			attempt.RootCAs = t.authorities
		}
		if attempt != nil && t.certificates != nil {
			attempt.Certificates = t.certificates
		}
	}
}
