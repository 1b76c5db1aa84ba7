package cli

import (
	"runtime/debug"
	"strings"
)

// stamped is set by packaged builds, with -ldflags "-X tap-mongodb/singer/cli.stamped=…".
var stamped string

// version is the packaged one, else the one that Go derives from git's tag or commit.
func version() string {
	if stamped != "" {
		return stamped
	}
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") {
		return build.Main.Version[1:]
	}
	return "devel"
}
