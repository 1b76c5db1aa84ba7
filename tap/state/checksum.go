package state

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
)

// BucketCount is how many buckets a window's documents fall into, by their _ids.
const BucketCount = 64

// Checksum is a count and a sum of hashes, which do not depend on order.
type Checksum struct {
	Count int64  `json:"count"`
	Sum   uint64 `json:"sum,string"`
	// Buckets show which documents may have changed. They may leave some out,
	// since that only makes a bucket look changed.
	Buckets Buckets `json:"buckets,omitzero"`
}

// Add takes in one document.
func (c *Checksum) Add(bucket int, hash uint64) {
	c.Count, c.Sum, c.Buckets[bucket] = c.Count+1, c.Sum+hash, c.Buckets[bucket]+uint32(hash>>32)
}

// Plus returns the checksum of both sets of documents.
func (c Checksum) Plus(other Checksum) Checksum {
	c.Count, c.Sum = c.Count+other.Count, c.Sum+other.Sum
	for i, sum := range other.Buckets {
		c.Buckets[i] += sum
	}
	return c
}

// Buckets has a short sum for each.
type Buckets [BucketCount]uint32

// MarshalText implements encoding.TextMarshaler.
func (b Buckets) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.BigEndian, b)
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Buckets) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(data) != binary.Size(b) {
		return errors.New("the buckets of one of its positions are damaged")
	}
	_, err = binary.Decode(data, binary.BigEndian, b)
	return err
}

// BucketSet has a bit for each bucket.
type BucketSet uint64

// Has reports whether a bucket is in the set.
func (s BucketSet) Has(bucket int) bool { return s>>bucket&1 != 0 }
