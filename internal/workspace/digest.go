package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"os"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
)

// Entries yields the regular files and links, and then the folders. The order depends only on the
// paths. A folder that contains several write paths is yielded once for each.
func (s *Snapshot) Entries() iter.Seq2[string, fsutil.Stamp] {
	return func(yield func(string, fsutil.Stamp) bool) {
		for _, entries := range []iter.Seq[file]{s.files.all(), slices.Values(s.folders)} {
			for f := range entries {
				if !yield(f.rel, f.stamp) {
					return
				}
			}
		}
	}
}

// Len returns the number of Entries.
func (s *Snapshot) Len() int { return s.files.len() + len(s.folders) }

// Stamp returns the stamp of a regular file or a link, or zero for any other path.
func (s *Snapshot) Stamp(rel string) fsutil.Stamp { return s.files.stamp(rel) }

// Has reports whether rel is a regular file or a link.
func (s *Snapshot) Has(rel string) bool { return s.Stamp(rel) != fsutil.Stamp{} }

// Digest returns the SHA-256, in hex, of a file or of a link's target. It returns
// "" if that cannot be read, or has changed since the snapshot.
func (s *Snapshot) Digest(rel string) string {
	s.Hash([]string{rel})
	if sum, known := s.sums[rel]; known && s.Has(rel) {
		return hex.EncodeToString(sum[:])
	}
	return ""
}

// KnownSum returns the SHA-256 of rel if it has been hashed already.
func (s *Snapshot) KnownSum(rel string) (sum [sha256.Size]byte, known bool) {
	sum, known = s.sums[rel]
	return sum, known
}

// Hash reads, in parallel, those of rels that have not been hashed yet.
func (s *Snapshot) Hash(rels []string) {
	sums := parallel.Map(rels, func(rel string) *[sha256.Size]byte {
		if _, known := s.sums[rel]; known || !s.Has(rel) {
			return nil
		}
		sum, err := fsutil.HashEntry(nil, s.abs(rel), s.Stamp(rel).Mode)
		if info, statErr := os.Lstat(s.abs(rel)); err != nil || statErr != nil || fsutil.StampOf(info) != s.Stamp(rel) {
			return nil
		}
		return &sum
	})
	for i, sum := range sums {
		if sum != nil {
			s.sums[rels[i]] = *sum
		}
	}
}
