package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Program is the path of one of the checkout's commands, built into a folder of its own.
type Program string

// Build compiles the command of this name.
func Build(name string) (Program, error) {
	folder, err := os.MkdirTemp("", "tap-mongodb-test-")
	if err != nil {
		return "", err
	}
	program := Program(filepath.Join(folder, name))
	build := exec.Command("go", "build", "-o", string(program), "./cmd/"+name)
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		program.Close()
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return program, nil
}

// Close removes the program.
func (p Program) Close() { _ = os.RemoveAll(filepath.Dir(string(p))) }
