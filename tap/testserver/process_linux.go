package testserver

import "syscall"

// diesWithUs keeps a test that panics from leaving servers behind.
func diesWithUs() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
