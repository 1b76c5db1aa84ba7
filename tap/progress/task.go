package progress

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"tap-mongodb/singer/logging"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// Task follows one stream. Its methods may be called from any goroutine.
type Task struct {
	meter *Meter
	name  string
	log   *slog.Logger

	mutex                 sync.Mutex
	start                 time.Time // of the first output
	records, bytes, files int64
	expected              int64
	reported              struct{ records, files int64 }
	fresh                 time.Time
	bar                   *mpb.Bar
	ended                 bool
}

// Task adds a stream.
func (m *Meter) Task(name string) *Task {
	task := &Task{meter: m, name: name, log: m.log.With(logging.StreamKey, name)}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.tasks = append(m.tasks, task)
	return task
}

// Add counts output.
func (t *Task) Add(records, bytes, files int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.start.IsZero() {
		t.start = time.Now()
	}
	t.records, t.bytes, t.files = t.records+int64(records), t.bytes+int64(bytes), t.files+int64(files)
	if t.bar != nil {
		// The total is an estimate, and a bar must not end before its scan.
		t.bar.SetTotal(max(t.expected, t.records+1), false)
		t.bar.SetCurrent(t.records)
	}
}

// Count logs a counter.
func (t *Task) Count(name string, value int) { t.metric("counter", name, float64(value)) }

// Time logs a span of time, in seconds.
func (t *Task) Time(name string, span time.Duration) { t.metric("timer", name, span.Seconds()) }

// Expect says that about this many more records will come. It gives the stream a bar.
func (t *Task) Expect(records int64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.expected = max(t.expected, t.records) + records
	if t.meter.bars != nil && t.bar == nil {
		t.bar = t.meter.bars.AddBar(0,
			mpb.PrependDecorators(decor.Name(t.name, decor.WCSyncSpaceR), decor.CountersNoUnit("%d / %d", decor.WCSyncSpace)),
			mpb.AppendDecorators(decor.AverageSpeed(0, "%.0f/s", decor.WCSyncSpace), decor.AverageETA(decor.ET_STYLE_GO, decor.WCSyncSpace), decor.Name(" left")))
	}
}

// Scanned says that the records from Expect have all come.
func (t *Task) Scanned() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.expected = 0
	t.dropBar()
}

// FreshAsOf says that every change up to this moment has been written.
func (t *Task) FreshAsOf(moment time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if moment.After(t.fresh) && moment.Unix() > 0 {
		t.fresh = moment
	}
}

// Finish logs the stream's last metrics.
func (t *Task) Finish(succeeded bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if succeeded {
		t.end("succeeded")
	} else {
		t.end("failed")
	}
}

func (t *Task) end(status string) {
	if t.ended {
		return
	}
	t.ended = true
	t.dropBar()
	t.count()
	var elapsed time.Duration
	if !t.start.IsZero() {
		elapsed = time.Since(t.start)
	}
	t.metric("timer", "sync_duration", elapsed.Seconds(), "status", status)
}

func (t *Task) dropBar() {
	if t.bar != nil {
		t.bar.Abort(true)
		t.bar = nil
	}
}

func (t *Task) tick() {
	if t.ended || (t.records == t.reported.records && t.fresh.IsZero()) {
		return
	}
	if t.bar == nil && t.records > t.reported.records {
		rate := float64(t.records) / time.Since(t.start).Seconds()
		line := fmt.Sprintf("%s records so far, %s a second", humanize.Comma(t.records), humanize.Comma(int64(rate)))
		if left := t.expected - t.records; left > 0 {
			line += fmt.Sprintf("; about %s left", time.Duration(float64(left)/rate)*time.Second)
		}
		t.log.Info(line)
	}
	t.count()
}

// count logs the counters since the last time, as the Meltano SDK does, and the lag.
func (t *Task) count() {
	t.metric("counter", "record_count", float64(t.records-t.reported.records))
	if t.files > t.reported.files {
		t.metric("counter", "batch_count", float64(t.files-t.reported.files))
	}
	if !t.fresh.IsZero() {
		t.metric("timer", "replication_lag", t.lag().Seconds())
	}
	t.reported.records, t.reported.files = t.records, t.files
}

func (t *Task) lag() time.Duration { return max(0, time.Since(t.fresh)) }

func (t *Task) metric(kind, name string, value float64, tag ...string) {
	tags := map[string]string{"stream": t.name}
	if tag != nil {
		tags[tag[0]] = tag[1]
	}
	logging.LogMetric(t.log, logging.Metric{Type: kind, Name: name, Value: value, Tags: tags})
}
