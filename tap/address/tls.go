package address

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"tap-mongodb/singer/tunnel"
)

func (a *Address) readTLS(c Connection) (err error) {
	if c.TLSCA == "" && c.TLSCertificateKey == "" {
		return nil
	}
	if a.Option("tls") == "false" || a.Option("ssl") == "false" {
		return errors.New("tls_ca and tls_certificate_key need TLS, which the connection options turn off")
	}
	a.setOption("tls", "true")
	if c.TLSCA != "" {
		if a.ca, err = tunnel.ReadPEM(c.TLSCA); err != nil {
			return label("tls_ca", err)
		}
	}
	if c.TLSCertificateKey != "" {
		a.certificateKey, err = tunnel.ReadPEM(c.TLSCertificateKey)
	}
	return label("tls_certificate_key", err)
}

func (a *Address) applyTLS(settings *options.ClientOptions) error {
	config := settings.TLSConfig
	if config == nil {
		return nil
	}
	if a.ca != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(a.ca) {
			return errors.New("tls_ca: it holds no PEM certificate")
		}
	}
	if a.certificateKey != nil {
		pair, err := tls.X509KeyPair(a.certificateKey, a.certificateKey)
		if err != nil {
			return fmt.Errorf("tls_certificate_key: it must hold a certificate and its unencrypted key (%w)", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}

	// Other drivers take these two options, so users' strings have them; the Go driver ignores them.
	switch {
	case strings.EqualFold(a.Option("tlsAllowInvalidCertificates"), "true"):
		config.InsecureSkipVerify = true
	case strings.EqualFold(a.Option("tlsAllowInvalidHostnames"), "true") && !config.InsecureSkipVerify:
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	}
	return nil
}
