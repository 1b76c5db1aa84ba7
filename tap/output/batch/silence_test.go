package batch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	. "tap-mongodb/singer/singertest"
)

func TestAnUploadThatStallsIsSentAgain(t *testing.T) {
	const size = 32 << 20 // more than the sockets' buffers hold
	var requests, received atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if requests.Add(1) == 1 {
			<-t.Context().Done()
			return
		}
		n, _ := io.Copy(io.Discard, request.Body)
		received.Store(n)
	}))
	t.Cleanup(server.Close)
	transport, err := minio.DefaultTransport(false)
	Check(t, err)
	boundSilence(transport, time.Second)
	client, err := minio.New(strings.TrimPrefix(server.URL, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4("key", "secret", ""), Region: "us-east-1", Transport: transport,
	})
	Check(t, err)

	local := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(local, make([]byte, size), 0o600))
	_, err = (&bucket{client: client, name: "bucket"}).publish(t.Context(), local)
	Check(t, err)
	Equal(t, true, received.Load() >= size)
}
