package source

import "context"

// slots bounds the cursors that are open at once. It holds a value for each.
type slots chan struct{}

// acquire waits for leave to open a cursor.
func (s slots) acquire(ctx context.Context) (release func(), err error) {
	select {
	case s <- struct{}{}:
		return func() { <-s }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// acquireSpare takes up to count of the slots that nobody is waiting for.
func (s slots) acquireSpare(count int) (taken int, release func()) {
	for range count {
		select {
		case s <- struct{}{}:
			taken++
		default:
		}
	}
	return taken, func() {
		for range taken {
			<-s
		}
	}
}
