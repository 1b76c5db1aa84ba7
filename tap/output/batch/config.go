// Package batch writes records to the files of BATCH messages: jsonl, Arrow or
// Parquet, in a folder or on S3. It also removes its files once they are loaded.
package batch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer"
)

// Config is the Meltano SDK's batch_config.
type Config struct {
	Encoding singer.Encoding `json:"encoding"`
	Storage  struct {
		Root   string        `json:"root"`
		Prefix string        `json:"prefix"`
		Params singer.Object `json:"params"`
	} `json:"storage"`
	Rows int `json:"batch_size"`

	// Structs names the object columns whose fields get Arrow types of their
	// own; other objects are JSON. Microseconds names the date-time columns that
	// are finer than milliseconds. Both are the tap's choice, not the user's.
	Structs      []string `json:"-"`
	Microseconds []string `json:"-"`
}

// Check refuses what cannot work, and fills in the defaults.
func (c *Config) Check() error {
	if c.Encoding.Format == "jsonl" {
		c.Rows = cmp.Or(c.Rows, 10_000)
	}
	c.Rows = cmp.Or(c.Rows, 100_000)
	if c.Encoding.Format == "arrow" {
		c.Encoding.Compression = "" // its readers map the file into memory
	}
	scheme, _, isURL := strings.Cut(c.Storage.Root, "://")
	switch {
	case isURL && scheme != "file" && scheme != "s3":
		return fmt.Errorf("storage.root cannot be a %s:// URL; use a folder, file:// or s3://", scheme)
	case slices.Contains(strings.FieldsFunc(c.Storage.Prefix, func(r rune) bool { return r == '/' || r == '\\' }), ".."):
		return errors.New("storage.prefix must stay inside storage.root")
	case scheme == "s3":
		_, err := c.s3Params()
		return err
	}
	return nil
}

// Secrets returns the texts that no output may hold.
func (c *Config) Secrets() []string {
	params, _ := c.s3Params()
	return []string{params["secret"], params["token"]}
}

func (c *Config) extension() string {
	if c.Encoding.Format == "jsonl" && c.Encoding.Compression == "gzip" {
		return "jsonl.gz"
	}
	return c.Encoding.Format
}
