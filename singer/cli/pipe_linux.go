package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// resizePipe does nothing if the file is no pipe, or the size is not allowed.
func resizePipe(file *os.File, size int) { _, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, size) }
