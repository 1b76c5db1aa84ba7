package singer_test

import (
	"bytes"
	"log/slog"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

// Meltano's console shows a line's message, and drops its stream_name.
func TestAStructuredLineNamesItsStreamInTheMessage(t *testing.T) {
	t.Setenv("SINGER_SDK_LOG_CONFIG", TempFile(t, "log.json", `{"formatters": {"f": {"()": "singer_sdk.logging.StructuredFormatter"}}}`))
	var out bytes.Buffer
	log := slog.New(singer.NewLog(&out, "tap", "TAP_")).With(singer.StreamKey, "orders")
	log.Warn("it is missing")
	singer.LogMetric(log, singer.Metric{})
	Contains(t, out.String(), `"message":"orders: it is missing"`, `"message":"METRIC"`, `"stream_name":"orders"`)
}
