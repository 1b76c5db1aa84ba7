package postgres

import (
	"fmt"
	"io"
	"slices"
	"sync"
)

// checkpoints prints each STATE once every transaction that was opened before it
// has been committed. Of several that become due together, it prints the last.
type checkpoints struct {
	out io.Writer

	mutex sync.Mutex
	last  int64
	// open lists the transactions that are not committed, in rising order.
	open    []int64
	waiting []checkpoint
}

// checkpoint is a state's line, and the last transaction that it waits for.
type checkpoint struct {
	line  []byte
	after int64
}

// opened returns the number of a new transaction.
func (c *checkpoints) opened() int64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.last++
	c.open = append(c.open, c.last)
	return c.last
}

func (c *checkpoints) committed(transaction int64) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.open = slices.DeleteFunc(c.open, func(open int64) bool { return open == transaction })
	return c.printDue()
}

// add takes a state. It replaces one that waits for the same open transactions,
// so no more states are held than there are of those.
func (c *checkpoints) add(state []byte) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var after int64
	if len(c.open) > 0 {
		after = c.open[len(c.open)-1]
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(earlier checkpoint) bool { return earlier.after >= after })
	c.waiting = append(c.waiting, checkpoint{slices.Concat(state, []byte("\n")), after})
	return c.printDue()
}

func (c *checkpoints) printDue() error {
	due := 0
	for due < len(c.waiting) && (len(c.open) == 0 || c.waiting[due].after < c.open[0]) {
		due++
	}
	if due == 0 {
		return nil
	}
	line := c.waiting[due-1].line
	c.waiting = slices.Delete(c.waiting, 0, due)
	if _, err := c.out.Write(line); err != nil {
		return fmt.Errorf("printing a STATE: %w", err)
	}
	return nil
}
