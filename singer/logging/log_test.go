package logging_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"tap-mongodb/singer/logging"

	. "tap-mongodb/singer/singertest"
)

// Meltano's console shows a line's message, and drops its stream_name.
func TestAStructuredLineNamesItsStreamInTheMessage(t *testing.T) {
	t.Setenv("SINGER_SDK_LOG_CONFIG", TempFile(t, "log.json", `{"formatters": {"f": {"()": "singer_sdk.logging.StructuredFormatter"}}}`))
	var out bytes.Buffer
	log := slog.New(logging.NewLog(&out, "tap", "TAP_")).With(logging.StreamKey, "orders")
	log.Warn("it is missing")
	logging.LogMetric(log, logging.Metric{})
	Contains(t, out.String(), `"message":"orders: it is missing"`, `"message":"METRIC"`, `"stream_name":"orders"`)
}

func TestALineKeepsItsAttributesButNoSecret(t *testing.T) {
	var out strings.Builder
	log := logging.NewLog(&out, "app", "APP_")
	log.Hide("hunter22")
	slog.New(log).With("host", "db:1").Info("retrying", logging.StreamKey, "users", "error", "bad password hunter22")
	Contains(t, out.String(), `INFO users: retrying host="db:1" error="bad password ***"`)
}
