package testserver

import (
	"context"
	"fmt"
	"os"
	"os/user"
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
func StartPostgres() (*Postgres, error) {
	process, port, err := newProcess()
	if err != nil {
		return nil, err
	}
	p := &Postgres{process, must(strconv.Atoi(port))}
	p.command = []string{"postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", "", "-F"}
	if err = p.initdb(); err == nil {
		err = p.Start()
	}
	if err == nil {
		err = p.await(func(ctx context.Context) error {
			connection, err := p.Connect(ctx)
			if err == nil {
				err = connection.Close(ctx)
			}
			return err
		})
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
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
	return pgx.Connect(ctx, "postgres://postgres@"+p.Address+"/postgres?sslmode=disable")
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
