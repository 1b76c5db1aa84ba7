package postgres

import "sync"

// maxCopyPause is the most chunks that are upserted before COPY gets another try.
const maxCopyPause = 256

// copyOdds remembers whether a table's keys have been new. Each COPY that fails
// wastes its work, so the pause before the next grows.
type copyOdds struct {
	mutex       sync.Mutex
	pause, left int
}

// due reports whether the next chunk should try COPY.
func (o *copyOdds) due() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.left == 0 {
		return true
	}
	o.left--
	return false
}

func (o *copyOdds) record(succeeded bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if succeeded {
		o.pause /= 2
		return
	}
	o.pause = min(max(4, 4*o.pause), maxCopyPause)
	o.left = o.pause
}
