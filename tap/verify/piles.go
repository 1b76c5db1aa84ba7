package verify

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
)

const (
	// pileBytes are gathered before they are written, and groupBytes are sorted at once.
	pileBytes, groupBytes = 16 << 10, 4 << 20
	headerBytes           = 16
	lastLevel             = 7
)

// piles groups values by key in bounded memory. It deals them onto 256 piles by
// one byte of the key's hash, in a temporary file, and deals a large pile again.
type piles struct {
	level int

	mutex   sync.Mutex
	open    [256][]byte
	written [256][]span
	file    *os.File // nil until something is written
	size    int64
}

type span struct{ at, size int64 }

// add may be called from any goroutine.
func (p *piles) add(key, value []byte) error {
	hash := xxhash.Sum64(key)
	pile := byte(hash >> (8 * p.level))
	p.mutex.Lock()
	defer p.mutex.Unlock()
	entries := binary.LittleEndian.AppendUint64(p.open[pile], hash)
	entries = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(entries, uint32(len(key))), uint32(len(value)))
	if p.open[pile] = append(append(entries, key...), value...); len(p.open[pile]) < pileBytes {
		return nil
	}
	return p.write(pile)
}

func (p *piles) write(pile byte) (err error) {
	if p.file == nil {
		if p.file, err = os.CreateTemp("", "tap-mongodb-verify-"); err == nil {
			_ = os.Remove(p.file.Name()) // where that works, not even a kill leaves it behind
		}
	}
	if err == nil {
		_, err = p.file.Write(p.open[pile])
	}
	if err != nil {
		return fmt.Errorf("writing a temporary file; set TMPDIR to a folder with room: %w", err)
	}
	size := int64(len(p.open[pile]))
	p.written[pile], p.size, p.open[pile] = append(p.written[pile], span{p.size, size}), p.size+size, p.open[pile][:0]
	return nil
}

func (p *piles) close() {
	if p.file != nil {
		_, _ = p.file.Close(), os.Remove(p.file.Name())
	}
}

// groupFunc takes all the values of one key, in no order. They are good until it returns.
type groupFunc func(key []byte, values [][]byte) error

// groups visits each key once. Nothing may be added afterwards.
func (p *piles) groups(visit groupFunc) error {
	var buffer []byte
	for pile, spans := range p.written {
		buffer = buffer[:0]
		var deeper *piles
		for _, s := range spans {
			start := len(buffer)
			buffer = slices.Grow(buffer, int(s.size))[:start+int(s.size)]
			if _, err := io.ReadFull(io.NewSectionReader(p.file, s.at, s.size), buffer[start:]); err != nil {
				return err
			}
			if len(buffer) > groupBytes && p.level < lastLevel {
				deeper = cmp.Or(deeper, &piles{level: p.level + 1})
				if err := deeper.addAll(buffer); err != nil {
					deeper.close()
					return err
				}
				buffer = buffer[:0]
			}
		}
		buffer, p.open[pile] = append(buffer, p.open[pile]...), nil
		if err := finishPile(buffer, deeper, visit); err != nil {
			return err
		}
	}
	return nil
}

func finishPile(rest []byte, deeper *piles, visit groupFunc) error {
	if deeper == nil {
		return groupInMemory(rest, visit)
	}
	defer deeper.close()
	if err := deeper.addAll(rest); err != nil {
		return err
	}
	return deeper.groups(visit)
}

func (p *piles) addAll(entries []byte) (err error) {
	for len(entries) > 0 && err == nil {
		var key, value []byte
		key, value, entries = cutEntry(entries)
		err = p.add(key, value)
	}
	return err
}

func cutEntry(entries []byte) (key, value, rest []byte) {
	keyEnd := headerBytes + binary.LittleEndian.Uint32(entries[8:])
	end := keyEnd + binary.LittleEndian.Uint32(entries[12:])
	return entries[headerBytes:keyEnd], entries[keyEnd:end], entries[end:]
}

func groupInMemory(entries []byte, visit groupFunc) error {
	type place struct {
		hash uint64
		at   int
	}
	var places []place
	for rest := entries; len(rest) > 0; _, _, rest = cutEntry(rest) {
		places = append(places, place{binary.LittleEndian.Uint64(rest), len(entries) - len(rest)})
	}
	order := func(a, b place) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		keyA, _, _ := cutEntry(entries[a.at:])
		keyB, _, _ := cutEntry(entries[b.at:])
		return bytes.Compare(keyA, keyB)
	}
	slices.SortFunc(places, order)
	var values [][]byte
	for i, each := range places {
		key, value, _ := cutEntry(entries[each.at:])
		if values = append(values, value); i+1 < len(places) && order(each, places[i+1]) == 0 {
			continue
		}
		if err := visit(key, values); err != nil {
			return err
		}
		values = values[:0]
	}
	return nil
}
