package source

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	. "tap-mongodb/singer/singertest"
)

type dialerOf struct{ connection net.Conn }

func (d dialerOf) DialContext(context.Context, string, string) (net.Conn, error) {
	return d.connection, nil
}

func TestARequestThatTheServerNeverFinishesIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		sent := time.Now()
		w := &watchdog{dialer: dialerOf{near}, patience: defaultPatience, blindBound: defaultBlindBound}
		w.ask = func(context.Context, string) (activity, error) {
			return activity{time.Now(), time.Now(), []time.Duration{time.Since(sent)}}, nil
		}
		connection, err := w.DialContext(t.Context(), "tcp", "server")
		Check(t, err)
		defer time.AfterFunc(24*time.Hour, func() { connection.Close() }).Stop()
		_, err = connection.Write([]byte("request"))
		Check(t, err)
		_, err = connection.Read(make([]byte, 1))
		Contains(t, err.Error(), "has been working on a request for 6h")
	})
}
