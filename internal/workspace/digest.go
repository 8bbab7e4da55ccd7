package workspace

import (
	"encoding/hex"
	"iter"
	"os"

	"agentflow/internal/fsutil"
)

// Entries yields the regular files, links and folders.
func (s *Snapshot) Entries() iter.Seq2[string, fsutil.Stamp] {
	return func(yield func(string, fsutil.Stamp) bool) {
		for _, entries := range []map[string]fsutil.Stamp{s.files, s.folders} {
			for rel, stamp := range entries {
				if !yield(rel, stamp) {
					return
				}
			}
		}
	}
}

// Has reports whether rel is a regular file or a link.
func (s *Snapshot) Has(rel string) bool {
	_, ok := s.files[rel]
	return ok
}

// Digest returns the SHA-256, in hex, of a file or of a link's target. It returns
// "" if that cannot be read, or has changed since the snapshot.
func (s *Snapshot) Digest(rel string) string {
	sum, known := s.sums[rel]
	if !s.Has(rel) {
		return ""
	} else if !known {
		var err error
		if sum, err = s.sum(rel, s.files[rel]); err != nil {
			return ""
		}
		if info, err := os.Lstat(s.abs(rel)); err != nil || fsutil.StampOf(info) != s.files[rel] {
			return ""
		}
		s.sums[rel] = sum
	}
	return hex.EncodeToString(sum[:])
}
