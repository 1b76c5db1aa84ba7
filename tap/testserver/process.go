// Package testserver starts real, throwaway servers on loopback for the tests,
// the demo and the benchmark.
package testserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const startTimeout = 2 * time.Minute

// Root returns the folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Tool finds a program: in MONGODB_BIN, then among those that scripts/provide
// has set up, then on PATH.
func Tool(name string) (string, error) {
	for _, folder := range []string{os.Getenv("MONGODB_BIN"), filepath.Join(Root(), ".tools", "bin")} {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && folder != "" {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not installed; `make tools` installs it", name)
	}
	return path, nil
}

// Process is a server that we started.
type Process struct {
	Address string
	// Folder holds its data and its log.
	Folder string

	command []string
	env     []string
	asUser  *syscall.Credential
	running *exec.Cmd
	exited  chan struct{}
}

// FreePort returns one that nothing listens on at 127.0.0.1 just now.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

// newProcess picks a free port and makes a folder.
func newProcess() (p *Process, port string, err error) {
	if port, err = FreePort(); err != nil {
		return nil, "", err
	}
	p = &Process{Address: "127.0.0.1:" + port}
	p.Folder, err = os.MkdirTemp("", "tap-mongodb-test-")
	return p, port, err
}

func (p *Process) prepare(command ...string) (*exec.Cmd, error) {
	program, err := Tool(command[0])
	if err == nil {
		// The server may run as another user, who cannot follow our links.
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, command[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.Folder, append(os.Environ(), p.env...), diesWithUs()
	cmd.SysProcAttr.Credential = p.asUser
	return cmd, nil
}

// Start runs the server, and waits until it listens.
func (p *Process) Start() error {
	cmd, err := p.prepare(p.command...)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(p.Folder, "server.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.running, p.exited = cmd, exited
	go func() { _ = cmd.Wait(); close(exited) }()

	return p.await(func(context.Context) error {
		connection, err := net.Dial("tcp", p.Address)
		if err == nil {
			err = connection.Close()
		}
		return err
	})
}

// await repeats a check until it passes, the server exits, or time is up.
func (p *Process) await(check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(30 * time.Millisecond):
			continue
		case <-p.exited:
		case <-ctx.Done():
		}
		log, _ := os.ReadFile(filepath.Join(p.Folder, "server.log"))
		return fmt.Errorf("%s did not come up: %w\n%s", p.command[0], err, log[max(0, len(log)-3000):])
	}
}

// Signal sends a signal, and waits for the server to exit.
func (p *Process) Signal(signal os.Signal) {
	if p.running != nil {
		_ = p.running.Process.Signal(signal)
		<-p.exited
	}
}

// Close kills the server and removes its folder.
func (p *Process) Close() {
	p.Signal(os.Kill)
	_ = os.RemoveAll(p.Folder)
}
