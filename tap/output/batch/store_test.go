package batch

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

func open(t *testing.T, folder string) *Store {
	config := &Config{Encoding: singer.Encoding{Format: "jsonl"}}
	config.Storage.Root = folder
	Check(t, config.Check())
	store, err := Open(t.Context(), config, "tap", singer.NewState(), slog.New(slog.DiscardHandler))
	Check(t, err)
	return store
}

func write(t *testing.T, store *Store) *File {
	file, err := store.Create("c", singer.Schema(`{}`), 0)
	Check(t, err)
	Check(t, file.Append([]byte(`{}`)))
	_, err = file.Finish(t.Context())
	Check(t, err)
	return file
}

func TestOnlyOurOwnAbandonedFilesAreRemoved(t *testing.T) {
	folder := t.TempDir()
	failed, running := open(t, folder), open(t, folder)
	abandoned, early, recent := write(t, failed).local.Name(), write(t, running).local.Name(), write(t, running).local.Name()
	foreign := filepath.Join(folder, "tap--c-0b9c1f3e-5d2a-4b4f-9a9c-33691e3efe0c-1.jsonl")
	Check(t, os.WriteFile(foreign, nil, 0o600))
	for _, path := range []string{abandoned, early, foreign} {
		Check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-leftoverAge-time.Hour)))
	}
	open(t, folder)
	left, err := filepath.Glob(filepath.Join(folder, "*"))
	Check(t, err)
	Equal(t, []string{foreign, early, recent}, left)
}

func TestTheReceiptNeverCoversAFileThatIsNotAnnounced(t *testing.T) {
	store := open(t, t.TempDir())
	first, second, third, fourth := write(t, store), write(t, store), write(t, store), write(t, store)
	var through []int
	for _, step := range []func(){second.Announced, first.Announced, third.Discard, fourth.Announced} {
		step()
		through = append(through, store.receipt.Through)
	}
	Equal(t, []int{0, 2, 2, 4}, through)
}

// A test cannot fill a disk without root, so the disk's answer is given here.
func TestNoFileIsBegunOnADiskThatIsNearlyFull(t *testing.T) {
	store := open(t, t.TempDir())
	store.diskUsage = func(context.Context, string) (*disk.UsageStat, error) {
		return &disk.UsageStat{Total: 1 << 40, Free: 1 << 29}, nil
	}
	_, err := store.Create("c", singer.Schema(`{}`), 0)
	Contains(t, fmt.Sprint(err), "stopping at a checkpoint", "537 MB is free", "Run again")
}
