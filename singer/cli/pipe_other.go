//go:build !linux

package cli

import "os"

func resizePipe(*os.File, int) {}
