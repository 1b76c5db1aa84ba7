package taptest

import (
	"os"
	"sync"
	"testing"

	"tap-mongodb/tap/testserver"

	. "tap-mongodb/singer/singertest"
)

var cleanups struct {
	sync.Mutex
	all []func()
}

// Main runs a package's tests, and then stops the servers that they started.
func Main(m *testing.M) {
	code := m.Run()
	for _, cleanup := range cleanups.all {
		cleanup()
	}
	os.Exit(code)
}

// NeedsServers leaves a test out of go test -short. Without that flag, a missing server is a failure.
func NeedsServers(t testing.TB) {
	if testing.Short() {
		t.Skip("-short runs only the tests that start no server or program")
	}
}

// Tool returns the path of an installed program.
func Tool(t testing.TB, name string) string {
	NeedsServers(t)
	path, err := testserver.Tool(name)
	Check(t, err)
	return path
}

// Shared returns a function that starts a server once, for all of a package's tests.
func Shared[T interface{ Close() }](start func() (T, error)) func(testing.TB) T {
	once := sync.OnceValues(func() (T, error) {
		server, err := start()
		if err == nil {
			cleanups.Lock()
			defer cleanups.Unlock()
			cleanups.all = append(cleanups.all, server.Close)
		}
		return server, err
	})
	return func(t testing.TB) T {
		t.Helper()
		NeedsServers(t)
		server, err := once()
		Check(t, err)
		return server
	}
}

// The shared servers.
var (
	OneNode    = Shared(func() (*testserver.Cluster, error) { return testserver.ReplicaSet(1) })
	ThreeNodes = Shared(func() (*testserver.Cluster, error) { return testserver.ReplicaSet(3) })
	SmallOplog = Shared(func() (*testserver.Cluster, error) { return testserver.ReplicaSet(1, testserver.SmallOplog...) })
	Standalone = Shared(func() (*testserver.Cluster, error) { return testserver.Standalone() })
	Sharded    = Shared(func() (*testserver.Cluster, error) { return testserver.Sharded(1) })
	Secure     = Shared(testserver.Secure)
	Postgres   = Shared(testserver.StartPostgres)
	S3         = Shared(testserver.StartS3)
)
