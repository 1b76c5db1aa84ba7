package testserver

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a running PostgreSQL that trusts the user postgres.
type Postgres struct {
	*Process
	Port int
}

// StartPostgres starts a server that does not sync to disk.
func StartPostgres() (*Postgres, error) { return startPostgres(nil, "-F") }

// StartDurablePostgres starts a server with every setting at its default.
func StartDurablePostgres() (*Postgres, error) { return startPostgres(nil) }

// SecurePostgres offers TLS. It lets the user "typist" in by password, and the
// user "holder" by a client certificate. Neither exists yet.
type SecurePostgres struct {
	*Postgres
	// These are in PEM.
	CA, ClientCertificate, ClientKey string
}

// StartSecurePostgres starts a SecurePostgres that does not sync to disk.
func StartSecurePostgres() (*SecurePostgres, error) {
	authority, caPEM, _ := issue(pkix.Name{CommonName: "test authority"}, nil)
	_, serverCertificate, serverKey := issue(pkix.Name{CommonName: "server"}, authority)
	_, clientCertificate, clientKey := issue(pkix.Name{CommonName: "holder"}, authority)
	p, err := startPostgres(map[string]string{
		"ca.crt": caPEM, "server.crt": serverCertificate, "server.key": serverKey,
		"pg_hba.conf": "host all postgres 127.0.0.1/32 trust\nhostssl all typist 127.0.0.1/32 scram-sha-256\nhostssl all holder 127.0.0.1/32 cert\n",
	}, "-F", "--ssl=on", "--ssl_ca_file=ca.crt")
	return &SecurePostgres{p, caPEM, clientCertificate, clientKey}, err
}

// startPostgres puts the files in the server's data folder first.
func startPostgres(files map[string]string, options ...string) (*Postgres, error) {
	process, port, err := newProcess()
	if err != nil {
		return nil, err
	}
	p := &Postgres{process, must(strconv.Atoi(port))}
	p.command = append([]string{"postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", ""}, options...)
	err = p.initdb()
	for name, text := range files {
		err = errors.Join(err, p.WriteFile(name, text))
	}
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Start runs the server, and waits until it takes connections.
func (p *Postgres) Start() error {
	if err := p.Process.Start(); err != nil {
		return err
	}
	return p.await(func(ctx context.Context) error {
		connection, err := p.Connect(ctx)
		if err == nil {
			err = connection.Close(ctx)
		}
		return err
	})
}

// WriteFile puts a file that the server can read in its data folder.
func (p *Postgres) WriteFile(name, text string) error {
	path := filepath.Join(p.Folder, "data", name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil || p.asUser == nil {
		return err
	}
	return os.Chown(path, int(p.asUser.Uid), int(p.asUser.Gid))
}

func (p *Postgres) initdb() error {
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, gid := must(strconv.Atoi(nobody.Uid)), must(strconv.Atoi(nobody.Gid))
		p.asUser = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(p.Folder, uid, gid); err != nil {
			return err
		}
	}
	initdb, err := p.prepare("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

// Connect opens a connection to the database postgres.
func (p *Postgres) Connect(ctx context.Context) (*pgx.Conn, error) {
	return pgx.Connect(ctx, p.URL())
}

// URL logs in to the database postgres.
func (p *Postgres) URL() string {
	return "postgres://postgres@" + p.Address + "/postgres?sslmode=disable"
}

// Close stops the server and its children at once.
func (p *Postgres) Close() {
	p.Signal(syscall.SIGQUIT)
	p.Process.Close()
}

// TargetConfig returns target-postgres's settings for loading into a schema.
func (p *Postgres) TargetConfig(schema string) Map {
	return Map{"host": "127.0.0.1", "port": p.Port, "user": "postgres", "password": "unused", "database": "postgres", "default_target_schema": schema}
}
