package tunnel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ReadPEM takes PEM text, or the path of a file that holds it. Its errors do
// not quote the setting, which may be a key that lost its first line.
func ReadPEM(setting string) ([]byte, error) {
	if strings.Contains(setting, "-----BEGIN") {
		// Environment variables often hold line breaks as \n.
		return []byte(strings.ReplaceAll(setting, `\n`, "\n")), nil
	}
	if rest, inHome := strings.CutPrefix(setting, "~/"); inHome {
		home, _ := os.UserHomeDir()
		setting = filepath.Join(home, rest)
	}
	text, err := os.ReadFile(setting)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("it is neither PEM text nor a readable file (%w)", failure.Err)
	}
	return text, err
}
