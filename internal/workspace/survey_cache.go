package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"sync"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace/hiding"
)

// A cleanFiles remembers the stamps of the files in which a survey found no credential, so that the
// next survey need not read them. It is only a cache: a file that is missing, damaged or of another
// version makes a survey slower, and changes no verdict.
//
// The file is one line of header and then a hash table of 64-bit hashes of stamps, with linear probing.
type cleanFiles struct {
	// path is "" if nothing is kept.
	path    string
	started time.Time
	table   func() []byte
}

const (
	// costOfOpening is the number of bytes that take as long to search as one file takes to open.
	costOfOpening = 8 << 10
	// worthSaving is the cost, in bytes, from which reading files again is slower than saving the cache.
	worthSaving = 256 << 10
	// unusedCacheAge is how long the cache of a folder is kept after it was last saved.
	unusedCacheAge = 30 * 24 * time.Hour
	maxProbes      = 64
)

func cacheHeader() []byte { return fmt.Appendf(nil, "agentflow clean files 1 %d\n", hiding.Revision) }

// openCleanFiles returns the cache for the folder root, which is kept in dir. dir may be "".
func openCleanFiles(dir, root string) *cleanFiles {
	c := &cleanFiles{started: time.Now()}
	if dir != "" {
		sum := sha256.Sum256([]byte(root))
		c.path = filepath.Join(dir, hex.EncodeToString(sum[:16]))
	}
	c.table = sync.OnceValue(func() []byte {
		data, _ := os.ReadFile(c.path)
		if table, ok := bytes.CutPrefix(data, cacheHeader()); ok {
			return table
		}
		return nil
	})
	return c
}

// hashStamp returns a hash of a stamp, which is never 0.
func hashStamp(stamp fsutil.Stamp) (hash uint64) {
	for _, part := range [...]uint64{stamp.Inode, uint64(stamp.Size), uint64(stamp.Modified), uint64(stamp.Changed)} {
		hash = (hash ^ part) * 0x9e3779b97f4a7c15
		hash ^= hash >> 32
	}
	return hash | 1
}

// slot returns the place in table that holds hash or is free for it, or nil.
func slot(table []byte, hash uint64) []byte {
	slots := uint64(len(table) / 8)
	first, _ := bits.Mul64(hash, slots)
	for at := first; at < min(first+maxProbes, slots); at++ {
		if held := binary.LittleEndian.Uint64(table[8*at:]); held == hash || held == 0 {
			return table[8*at:]
		}
	}
	return nil
}

func (c *cleanFiles) has(stamp fsutil.Stamp) bool {
	place := slot(c.table(), hashStamp(stamp))
	return place != nil && binary.LittleEndian.Uint64(place) != 0
}

// settled reports whether any write since the survey started is certain to have changed the stamp.
func (c *cleanFiles) settled(stamp fsutil.Stamp) bool {
	return time.Duration(c.started.UnixNano()-stamp.Changed) > tick(stamp.Changed)
}

// save replaces the cache with hashes, if that spares the next survey enough reading. It also
// removes the caches of folders that have not been surveyed for long.
func (c *cleanFiles) save(hashes []uint64, cost int) {
	if c.path == "" || cost < worthSaving {
		return
	}
	table := make([]byte, 8*(2*len(hashes)+maxProbes))
	for _, hash := range hashes {
		if place := slot(table, hash); place != nil {
			binary.LittleEndian.PutUint64(place, hash)
		}
	}
	dir := filepath.Dir(c.path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && c.started.Sub(info.ModTime()) > unusedCacheAge {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	// Writers need no lock, since any mixture of two tables holds only hashes of clean files.
	if os.MkdirAll(dir, 0o700) == nil {
		_ = os.WriteFile(c.path, append(cacheHeader(), table...), 0o600)
	}
}
