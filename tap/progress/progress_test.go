package progress_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"tap-mongodb/singer/logging"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/progress"
)

type screen struct {
	sync.Mutex
	text strings.Builder
}

func (s *screen) Write(data []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(data)
}

func (s *screen) shows(t *testing.T, part string) {
	Eventually(t, part+" is shown", func() bool {
		s.Lock()
		defer s.Unlock()
		return strings.Contains(s.text.String(), part)
	})
}

func TestProgressIsShownAsLinesOrAsBars(t *testing.T) {
	var log, terminal screen
	logger := slog.New(logging.NewLog(&log, "tap", "TAP_"))
	for _, meter := range []*progress.Meter{progress.New(logger, nil, time.Millisecond), progress.New(logger, &terminal, time.Hour)} {
		defer meter.Close()
		task := meter.Task("users")
		task.Expect(5000)
		task.Add(1200, 2_000_000, 0)
		task.FreshAsOf(time.Now().Add(-time.Hour))
		log.shows(t, "users: 1,200 records so far")
		defer log.shows(t, "wrote 1,200 records (2.0 MB) from 1 stream")
		defer meter.Summarize()
	}
	log.shows(t, " left")
	log.shows(t, `"metric":"replication_lag","value":36`)
	terminal.shows(t, "1200 / 5000")
}
