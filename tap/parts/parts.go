// Package parts spreads one load over several ordinary runs. Deal cuts the
// scans into shares, Write gives each part a state, and Merge joins those again.
// Whatever runs the parts needs no more than to hand these states around.
package parts

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"tap-mongodb/singer"
	"tap-mongodb/tap/state"
)

// Most is the highest number of parts. Each one's state lists the shares of all.
const Most = 256

// stateKey is the top-level key that makes a state a part.
const stateKey = "part"

var fileName = regexp.MustCompile(`^part-\d+\.json$`)

// Part says which one a state is.
type Part struct {
	// Split is the same in the parts of one split, and in no others.
	Split  string `json:"split"`
	Number int    `json:"number"`
	Of     int    `json:"of"`
}

// Of returns nil for an ordinary state.
func Of(saved *singer.State) (*Part, error) {
	text := saved.Other(stateKey)
	if text == nil {
		return nil, nil
	}
	var p Part
	if err := singer.DecodeJSON(text, &p); err != nil || p.Split == "" || p.Number < 1 || p.Number > p.Of {
		return nil, errors.New(`state: its "part" does not say which part of which split it is`)
	}
	return &p, nil
}

// CheckFile refuses a part's file that has lost its part. A run from it would be a
// whole load beside the other parts, and would sweep their rows.
func CheckFile(path string, saved *singer.State) error {
	if fileName.MatchString(filepath.Base(path)) && saved.Other(stateKey) == nil {
		return fmt.Errorf("state %s is named like a part's file, but holds no part. Leave it out: the run after the merge reads its share", path)
	}
	return nil
}

// Scan is a stream's bookmark, and how its ranges are shared.
type Scan struct {
	Stream   string
	Bookmark state.Bookmark
	Shares   []state.Share
}

// Write puts a state for each part in a folder, in place of an earlier split's. Other bookmarks are as in base.
func Write(folder string, count int, base *singer.State, scans []Scan) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	old, err := files(folder)
	for _, path := range old {
		err = errors.Join(err, os.Remove(path))
	}
	split := rand.Text()
	for number := 1; number <= count && err == nil; number++ {
		part := base.Clone()
		part.Swap(stateKey, Part{split, number, count})
		for _, scan := range scans {
			part.Track(scan.Stream, scan.Bookmark.ForPart(number, scan.Shares))
		}
		var text []byte
		if text, err = json.Marshal(part); err == nil {
			err = os.WriteFile(filepath.Join(folder, fmt.Sprintf("part-%d.json", number)), append(text, '\n'), 0o600)
		}
	}
	return err
}

func files(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !fileName.MatchString(e.Name()) }) {
		paths = append(paths, filepath.Join(folder, entry.Name()))
	}
	return paths, err
}
