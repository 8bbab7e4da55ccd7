package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"iter"
	"os"
	"slices"

	"agentflow/internal/base/fsutil"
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

// Content returns the content of a regular file, and its Digest. The digest is "" if the file
// cannot be read, or has changed since the snapshot.
func (s *Snapshot) Content(rel string) (data []byte, digest string) {
	f, _, err := fsutil.OpenRegular(os.OpenFile, s.abs(rel))
	if err != nil {
		return nil, ""
	}
	defer f.Close()
	data = make([]byte, s.Stamp(rel).Size)
	_, err = io.ReadFull(f, data)
	if info, statErr := f.Stat(); err != nil || statErr != nil || fsutil.StampOf(info) != s.Stamp(rel) {
		return nil, ""
	}
	if _, known := s.sums[rel]; !known {
		s.sums[rel] = sha256.Sum256(data)
	}
	return data, s.Digest(rel)
}

// Has reports whether rel is a regular file or a link.
func (s *Snapshot) Has(rel string) bool { return s.Stamp(rel) != fsutil.Stamp{} }

// Digest returns the SHA-256, in hex, of a file or of a link's target. It returns
// "" if that cannot be read, or has changed since the snapshot.
func (s *Snapshot) Digest(rel string) string {
	sum, known := s.sums[rel]
	if !s.Has(rel) {
		return ""
	} else if !known {
		var err error
		if sum, err = fsutil.HashEntry(nil, s.abs(rel), s.Stamp(rel).Mode); err != nil {
			return ""
		}
		if info, err := os.Lstat(s.abs(rel)); err != nil || fsutil.StampOf(info) != s.Stamp(rel) {
			return ""
		}
		s.sums[rel] = sum
	}
	return hex.EncodeToString(sum[:])
}
