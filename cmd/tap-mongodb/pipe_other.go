//go:build !linux

package main

import "os"

func resizePipe(*os.File, int) {}
