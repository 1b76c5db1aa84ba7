// Package logging writes stderr as people and Meltano read it, with no secret in it.
package logging

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// StreamKey is the log attribute that names a stream.
const StreamKey = "stream"

const metricKey = "metric_info"

// Log is a slog.Handler for stderr. It writes readable text, or the JSON lines
// that Meltano asks for, and blanks the secrets that it is told of.
type Log struct {
	*logOutput
	attributes []slog.Attr
}

type logOutput struct {
	app        string
	level      slog.Level
	structured bool

	mutex   sync.Mutex
	out     io.Writer
	secrets []string
}

// NewLog takes the form and level from Meltano's SINGER_SDK_LOG_CONFIG, else
// the level from <envPrefix>LOGLEVEL or LOGLEVEL.
func NewLog(out io.Writer, app, envPrefix string) *Log {
	// Without a readable file, the defaults hold.
	config, _ := os.ReadFile(os.Getenv("SINGER_SDK_LOG_CONFIG"))
	output := &logOutput{app: app, out: out}
	for _, formatter := range gjson.GetBytes(config, "formatters").ForEach {
		output.structured = output.structured || formatter.Map()["()"].Str == "singer_sdk.logging.StructuredFormatter"
	}
	level := cmp.Or(os.Getenv(envPrefix+"LOGLEVEL"), gjson.GetBytes(config, "root.level").Str, os.Getenv("LOGLEVEL"))
	output.level = map[string]slog.Level{
		"debug": slog.LevelDebug, "warn": slog.LevelWarn, "warning": slog.LevelWarn,
		"error": slog.LevelError, "critical": slog.LevelError,
	}[strings.ToLower(level)]
	return &Log{logOutput: output}
}

// Structured reports whether the log is JSON lines.
func (l *Log) Structured() bool { return l.structured }

// Redirect sends later lines to out.
func (l *Log) Redirect(out io.Writer) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.out = out
}

// Hide has Redact blank these secrets. It is the second line of defence, for
// messages from libraries. Very short secrets would blank ordinary words.
func (l *Log) Hide(secrets ...string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.secrets = slices.DeleteFunc(append(l.secrets, secrets...), func(secret string) bool { return len(secret) < 6 })
	slices.SortFunc(l.secrets, func(a, b string) int { return len(b) - len(a) })
}

// Redact returns text without the hidden secrets.
func (l *Log) Redact(text string) string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, secret := range l.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}

// Enabled implements slog.Handler.
func (l *Log) Enabled(_ context.Context, level slog.Level) bool { return level >= l.level }

// WithGroup implements slog.Handler.
func (l *Log) WithGroup(string) slog.Handler { return l }

// WithAttrs implements slog.Handler.
func (l *Log) WithAttrs(attributes []slog.Attr) slog.Handler {
	return &Log{l.logOutput, slices.Concat(l.attributes, attributes)}
}

// Handle implements slog.Handler.
func (l *Log) Handle(_ context.Context, record slog.Record) (err error) {
	var stream, pairs string
	var metric json.RawMessage
	extra := map[string]string{}
	for _, attribute := range slices.AppendSeq(slices.Clone(l.attributes), record.Attrs) {
		switch attribute.Key {
		case StreamKey:
			stream = attribute.Value.String()
		case metricKey:
			if metric, err = json.Marshal(attribute.Value.Any()); err != nil {
				return err
			}
		default:
			extra[attribute.Key] = l.Redact(attribute.Value.Resolve().String())
			pairs += fmt.Sprintf(" %s=%q", attribute.Key, extra[attribute.Key])
		}
	}
	level := record.Level.String()
	if record.Level == slog.LevelWarn {
		level = "WARNING"
	}
	message := l.Redact(record.Message)
	// Meltano's console leaves out stream_name, so the message names the stream too.
	if stream != "" && metric == nil {
		message = stream + ": " + message
	}

	var text []byte
	if l.structured {
		// Meltano shows the raw JSON unless all eight keys are there.
		fields := map[string]any{
			"level": strings.ToLower(level), "pid": os.Getpid(), "logger_name": l.app,
			"ts": float64(record.Time.UnixMicro()) / 1e6, "thread_name": "main",
			"app_name": l.app, "stream_name": nil, "message": message,
		}
		if stream != "" {
			fields["stream_name"] = stream
		}
		if metric != nil {
			fields[metricKey] = metric
		}
		if len(extra) > 0 {
			fields["extra"] = extra
		}
		if text, err = json.Marshal(fields); err != nil {
			return err
		}
		text = append(text, '\n')
	} else {
		if metric != nil {
			message += ": " + string(metric)
		}
		message = strings.ReplaceAll(message+pairs, "\n", " ")
		text = fmt.Appendf(nil, "%s %s %s\n", record.Time.Format("2006-01-02 15:04:05"), level, message)
	}

	l.mutex.Lock()
	defer l.mutex.Unlock()
	_, err = l.out.Write(text)
	return err
}

// Metric is the content of a METRIC log line.
type Metric struct {
	Type  string            `json:"type"` // "counter" or "timer"
	Name  string            `json:"metric"`
	Value float64           `json:"value"`
	Tags  map[string]string `json:"tags"`
}

// LogMetric writes a METRIC line.
func LogMetric(log *slog.Logger, metric Metric) { log.Info("METRIC", metricKey, metric) }
