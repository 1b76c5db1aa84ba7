package postgres

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mongodb/singer/tunnel"
)

const connectTimeout = 30 * time.Second

// connectionSettings are the settings that say how to reach the server.
type connectionSettings struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	User     string `json:"user"`
	Password string `json:"password"`
	Database string `json:"database"`
	URL      string `json:"sqlalchemy_url"`

	SSLEnable               bool   `json:"ssl_enable"`
	SSLMode                 string `json:"ssl_mode"`
	CertificateAuthority    string `json:"ssl_certificate_authority"`
	ClientCertificateEnable bool   `json:"ssl_client_certificate_enable"`
	ClientCertificate       string `json:"ssl_client_certificate"`
	ClientPrivateKey        string `json:"ssl_client_private_key"`

	SSH struct {
		Enable bool `json:"enable"`
		tunnel.Settings
	} `json:"ssh_tunnel"`
}

// address is connectionSettings that have been checked, with their keys read.
type address struct {
	postgres *pgconn.Config
	// ssh is nil without a tunnel.
	ssh *tunnel.Config
}

func (s *connectionSettings) resolve() (a *address, err error) {
	a = &address{}
	switch {
	case s.URL != "":
		if a.postgres, err = ParseURL(s.URL); err != nil {
			err = fmt.Errorf("sqlalchemy_url: %w", err)
		}
	case s.Host == "" || s.User == "":
		err = errors.New("set host and user, or sqlalchemy_url, in a file given by --config, or in the environment with --config ENV")
	default:
		a.postgres, err = s.parseFields()
	}
	if err != nil {
		return nil, err
	}
	a.postgres.ConnectTimeout = cmp.Or(a.postgres.ConnectTimeout, connectTimeout)
	a.postgres.RuntimeParams["client_encoding"] = "UTF8"
	a.postgres.RuntimeParams["application_name"] = cmp.Or(a.postgres.RuntimeParams["application_name"], Name)

	if !s.SSH.Enable {
		return a, nil
	}
	if s.SSH.Host == "" || s.SSH.Username == "" || s.SSH.PrivateKey == "" {
		return nil, errors.New("ssh_tunnel: host, username and private_key are needed")
	}
	if a.ssh, err = s.SSH.Resolve(); err != nil {
		return nil, fmt.Errorf("ssh_tunnel: %w", err)
	}
	return a, nil
}

func (s *connectionSettings) parseFields() (*pgconn.Config, error) {
	secure, err := s.readTLS()
	if err != nil {
		return nil, err
	}
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	var keywords strings.Builder
	for keyword, value := range map[string]string{"host": s.Host, "port": strconv.Itoa(s.Port), "user": s.User, "dbname": s.Database, "sslmode": secure.mode} {
		if value != "" {
			fmt.Fprintf(&keywords, "%s='%s' ", keyword, escape(value))
		}
	}
	config, err := pgconn.ParseConfig(keywords.String())
	if err != nil {
		return nil, err
	}
	config.Password = cmp.Or(s.Password, config.Password)
	secure.apply(config)
	return config, nil
}

// urlParts splits as SQLAlchemy does, which lets a password hold anything but @ unescaped.
var urlParts = regexp.MustCompile(`^postgres(?:ql)?(?:\+\w+)?://(?:([^:/]*)(?::([^@]*))?@)?(.*)$`)

// ParseURL reads a URL as SQLAlchemy or libpq takes it. Its errors never quote it.
func ParseURL(text string) (*pgconn.Config, error) {
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("it is not like postgresql://user:password@host:port/database")
	}
	if host, _, _ := strings.Cut(strings.ReplaceAll(parts[3], "?", "/"), "/"); strings.Contains(host, "@") {
		return nil, errors.New("write an @ in the password as %40")
	}
	login := ""
	if parts[1] != "" {
		login = url.User(percentDecoded(parts[1])).String() + "@"
	}
	config, err := pgconn.ParseConfig("postgresql://" + login + parts[3])
	if err != nil {
		// The error itself quotes the URL.
		return nil, cmp.Or(errors.Unwrap(err), errors.New("it cannot be parsed"))
	}
	config.Password = cmp.Or(percentDecoded(parts[2]), config.Password)
	return config, nil
}

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// percentDecoded leaves a % that starts no escape as it is.
func percentDecoded(text string) string {
	return percentEscape.ReplaceAllStringFunc(text, func(escape string) string {
		decoded, _ := url.PathUnescape(escape) // the pattern matches only valid ones
		return decoded
	})
}

// open logs in to the SSH host, if there is one, and returns the config for connections.
func (a *address) open(ctx context.Context) (config *pgconn.Config, closeTunnel func(), err error) {
	if a.ssh == nil {
		return a.postgres, func() {}, nil
	}
	through, err := tunnel.Open(ctx, a.ssh)
	if err != nil {
		return nil, nil, err
	}
	config = a.postgres.Copy()
	config.DialFunc = through.DialContext
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	return config, through.Close, nil
}

// explainConnectError adds the settings that would mend a first connection.
func explainConnectError(err error) error {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	advice := "host, port and the ssl_ settings"
	switch {
	case hasCode(err, "28"):
		advice = "user and password"
	case hasCode(err, "3D000"):
		advice = "database"
	case untrusted:
		advice = "ssl_certificate_authority"
	case misnamed:
		advice = "that host is a name in the server's certificate"
	}
	return fmt.Errorf("cannot connect to PostgreSQL; check %s: %w", advice, err)
}
