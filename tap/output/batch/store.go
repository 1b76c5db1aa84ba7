package batch

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/shirou/gopsutil/v4/disk"

	"tap-mongodb/singer"
)

const (
	// leftoverAge is how long after a run's last file its files are taken as abandoned.
	leftoverAge = 7 * 24 * time.Hour
	// diskReserve, or a tenth of a smaller disk, is left free for the target and others.
	diskReserve = 1 << 30
	// stateKey is the top-level key of the state that holds the receipt.
	stateKey = "batch_files"
)

// storage is where finished files go.
type storage interface {
	// workDir is the local folder in which files are written.
	workDir() string
	// publish makes a complete local file durable, and returns its URI.
	publish(ctx context.Context, local string) (string, error)
	list(ctx context.Context) (modified map[string]time.Time, err error)
	remove(ctx context.Context, name string) error
}

// receipt says that a run's files up to a number came before the STATE that holds
// it. A target prints that STATE only after loading them, so an incoming receipt is proof.
type receipt struct {
	Run     string `json:"run"`
	Through int    `json:"through"`
	// Parts are the receipts of the runs whose states were merged into this one.
	Parts []receipt `json:"parts,omitempty"`
}

func (r receipt) covers(run string, number int) bool {
	return (r.Run == run && number <= r.Through) || slices.ContainsFunc(r.Parts, func(part receipt) bool { return part.covers(run, number) })
}

// MergeReceipts gives a state those of others, so that the next run removes the files of them all.
func MergeReceipts(into *singer.State, from []*singer.State) {
	var merged receipt
	for _, state := range from {
		var r receipt
		if json.Unmarshal(state.Other(stateKey), &r) != nil {
			continue
		}
		for _, each := range append(r.Parts, receipt{Run: r.Run, Through: r.Through}) {
			if each.Run != "" && !merged.covers(each.Run, each.Through) {
				merged.Parts = append(merged.Parts, each)
			}
		}
	}
	if merged.Parts != nil {
		into.Swap(stateKey, merged)
	}
}

// Store creates the files of one run.
type Store struct {
	config    *Config
	storage   storage
	stem      string // of every file's name
	diskUsage func(ctx context.Context, path string) (*disk.UsageStat, error)
	receipt   *receipt // only the writer's commits change it
	spare     spareTexts

	mutex   sync.Mutex
	created int
	pending map[int]bool // neither announced nor discarded
}

// Open prepares the storage, removes the files that are no longer needed, and
// has the state keep a receipt for this run's.
func Open(ctx context.Context, config *Config, tapName string, state *singer.State, log *slog.Logger) (*Store, error) {
	folder, prefix := path.Split(config.Storage.Prefix)
	s := &Store{
		config: config, stem: prefix + tapName + "--", diskUsage: disk.UsageWithContext,
		receipt: &receipt{Run: strings.ToLower(rand.Text()[:16])}, pending: map[int]bool{}, spare: make(spareTexts, 4),
	}
	var err error
	if location, isS3 := strings.CutPrefix(config.Storage.Root, "s3://"); isS3 {
		s.storage, err = openBucket(ctx, config, path.Join(location, folder))
	} else {
		s.storage, err = openFolder(config.Storage.Root, folder, tapName)
	}
	if err != nil {
		return nil, err
	}

	var loaded receipt
	_ = json.Unmarshal(state.Swap(stateKey, s.receipt), &loaded) // with none, only age counts
	if removed, err := s.clean(ctx, loaded); err != nil {
		log.Warn("old batch files were not all removed: " + err.Error())
	} else if removed > 0 {
		log.Info(fmt.Sprintf("removed %s of earlier runs", english.Plural(removed, "batch file", "")))
	}
	return s, nil
}

func (s *Store) clean(ctx context.Context, loaded receipt) (removed int, err error) {
	files, err := s.storage.list(ctx)
	if err != nil {
		return 0, err
	}
	ours := regexp.MustCompile("^" + regexp.QuoteMeta(s.stem) + `\w*-([a-z2-7]{16})-(\d+)\.(?:jsonl|jsonl\.gz|arrow|parquet)$`)
	lastWrite := map[string]time.Time{}
	for name, modified := range files {
		if parts := ours.FindStringSubmatch(name); parts != nil && modified.After(lastWrite[parts[1]]) {
			lastWrite[parts[1]] = modified
		}
	}
	for name := range files {
		parts := ours.FindStringSubmatch(name)
		if parts == nil {
			continue
		}
		number, _ := strconv.Atoi(parts[2])
		if loaded.covers(parts[1], number) || time.Since(lastWrite[parts[1]]) > leftoverAge {
			if err := s.storage.remove(ctx, name); err != nil {
				return removed, err
			}
			removed++
		}
	}
	return removed, nil
}

var unsafeInName = regexp.MustCompile(`\W+`)

// Create begins a file. No target slows a tap that writes files, so it fails
// here, between two checkpoints, rather than fill the disk.
func (s *Store) Create(stream string, schema singer.Schema, version int64) (*File, error) {
	folder := s.storage.workDir()
	if usage, err := s.diskUsage(context.Background(), folder); err == nil && usage.Total > 0 && usage.Free < min(diskReserve, usage.Total/10) {
		return nil, fmt.Errorf("stopping at a checkpoint, because only %s is free for batch files in %s. "+
			"Run again: the files that were loaded are removed, and the scan goes on", humanize.Bytes(usage.Free), folder)
	}
	s.mutex.Lock()
	s.created++
	f := &File{store: s, stream: stream, number: s.created}
	s.pending[f.number] = true
	s.mutex.Unlock()

	name := fmt.Sprintf("%s%.60s-%s-%06d.%s", s.stem, unsafeInName.ReplaceAllString(stream, "_"), s.receipt.Run, f.number, s.config.extension())
	var err error
	if f.local, err = os.OpenFile(folder+string(os.PathSeparator)+name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		s.settle(f.number)
		return nil, fmt.Errorf("creating a batch file: %w", err)
	}
	if version != 0 {
		f.ending, schema = fmt.Appendf(nil, `,%q:%d}`, versionColumn, version), WithVersion(schema)
	}
	if s.config.Encoding.Format == "jsonl" {
		f.format = newJSONL(f.local, s.config.Encoding.Compression == "gzip")
	} else {
		f.format = newColumnar(f.local, s.config, schema, s.spare)
	}
	return f, nil
}

// settle returns the highest number up to which no file is pending.
func (s *Store) settle(number int) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.pending, number)
	through := s.created
	for waiting := range s.pending {
		through = min(through, waiting-1)
	}
	return through
}
