package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// folder is local storage, by its absolute path.
type folder string

// openFolder defaults to the user's cache, which, unlike the temporary folder,
// is nobody else's and is seldom held in memory.
func openFolder(root, inside, tapName string) (folder, error) {
	path := strings.TrimPrefix(root, "file://")
	if root == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("set storage.root, since there is no default folder: %w", err)
		}
		path = filepath.Join(cache, tapName, "batches")
	}
	path, err := filepath.Abs(filepath.Join(path, inside))
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("storage.root: %w", err)
	}
	return folder(path), nil
}

func (f folder) workDir() string { return string(f) }

// publish does not percent-encode the path, because targets do not decode it.
func (f folder) publish(_ context.Context, local string) (string, error) {
	// This makes the file's name durable. Not every system can sync a folder.
	if directory, err := os.Open(string(f)); err == nil {
		_, _ = directory.Sync(), directory.Close()
	}
	return "file://" + filepath.ToSlash(local), nil
}

func (f folder) list(context.Context) (map[string]time.Time, error) {
	entries, err := os.ReadDir(string(f))
	modified := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			modified[entry.Name()] = info.ModTime()
		}
	}
	return modified, err
}

func (f folder) remove(_ context.Context, name string) error {
	return os.RemoveAll(filepath.Join(string(f), name)) // another run may have been first
}
