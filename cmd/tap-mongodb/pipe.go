package main

// A pipe that holds a chunk or two spares a context switch for each 64 kB. On a
// signal it grows to the most that Linux allows by default. That lets a write
// which a stalled target has blocked end on a whole line, with room for a STATE.
const (
	runningPipeBytes  = 256 << 10
	stoppingPipeBytes = 1 << 20
)
