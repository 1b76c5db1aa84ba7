// Package progress tells people, and Meltano, how a sync is going: bars on a
// terminal, a line now and then elsewhere, METRIC lines, and a closing summary.
package progress

import (
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/vbauerster/mpb/v8"
)

// Meter follows all the streams of a run.
type Meter struct {
	log   *slog.Logger
	bars  *mpb.Progress // nil without a terminal
	start time.Time
	stop  chan struct{}

	mutex sync.Mutex
	tasks []*Task
}

// New reports on running streams once per interval. With a terminal it also
// draws bars there; the log must then be written through Terminal.
func New(log *slog.Logger, terminal io.Writer, interval time.Duration) *Meter {
	m := &Meter{log: log, start: time.Now(), stop: make(chan struct{})}
	if terminal != nil {
		m.bars = mpb.New(mpb.WithOutput(terminal), mpb.WithAutoRefresh())
	}
	go func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				m.eachTask((*Task).tick)
			case <-m.stop:
				return
			}
		}
	}()
	return m
}

// SilentTask returns one that reports to nobody.
func SilentTask() *Task { return &Task{meter: &Meter{}, log: slog.New(slog.DiscardHandler)} }

// Terminal returns a writer whose lines appear above the bars.
func (m *Meter) Terminal() io.Writer { return m.bars }

// Close stops the reports and takes the bars down.
func (m *Meter) Close() {
	close(m.stop)
	if m.bars != nil {
		m.eachTask((*Task).dropBar)
		m.bars.Wait()
	}
}

func (m *Meter) eachTask(do func(*Task)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, task := range m.tasks {
		task.mutex.Lock()
		do(task)
		task.mutex.Unlock()
	}
}

// Summarize logs the last metrics of unfinished streams, and the run's totals.
func (m *Meter) Summarize() {
	var records, bytes int64
	var streams int
	lag := time.Duration(-1)
	m.eachTask(func(task *Task) {
		task.end("stopped")
		records, bytes, streams = records+task.records, bytes+task.bytes, streams+1
		if !task.fresh.IsZero() {
			lag = max(lag, task.lag())
		}
	})
	elapsed := time.Since(m.start)
	summary := fmt.Sprintf("wrote %s %s (%s) from %s in %s", humanize.Comma(records), english.PluralWord(int(records), "record", ""),
		humanize.Bytes(uint64(bytes)), english.Plural(streams, "stream", ""), elapsed.Round(time.Millisecond))
	if lag >= 0 {
		summary += fmt.Sprintf("; the changes lag by %s", lag.Round(100*time.Millisecond))
	}
	m.log.Info(summary)
}
