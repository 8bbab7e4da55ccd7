package workspace

import (
	"errors"
	"os"
	"slices"
	"time"

	"agentflow/internal/base/parallel"
)

// WatchMappings hashes the files if they are on an in-memory file system such as tmpfs, and
// otherwise does nothing. On such a file system, a write through a shared memory mapping may not
// update the file's times, so Sweep must compare contents.
func (s *Snapshot) WatchMappings() {
	s.inMemory = inMemory(s.boundary.Root) || slices.ContainsFunc(s.boundary.Write, func(rel string) bool { return inMemory(s.abs(rel)) })
	if s.inMemory && len(s.sums) < s.files.len() {
		s.HashContents()
	}
}

// touchMapped updates the modification time of each file whose content changed while its stamp did
// not, as another file system would have done. It reports whether it found such a file.
func (s *Snapshot) touchMapped(after *Snapshot) (bool, error) {
	if !s.inMemory {
		return false, nil
	}
	files := slices.Collect(s.files.all())
	touched, errs := make([]bool, len(files)), make([]error, len(files))
	parallel.Each(len(files), func(i int) {
		f := files[i]
		if _, hashed := s.sums[f.rel]; hashed && f.stamp.Mode.IsRegular() && after.Stamp(f.rel) == f.stamp && !after.sameContent(f.rel, s) {
			touched[i], errs[i] = true, os.Chtimes(s.abs(f.rel), time.Time{}, time.Now())
		}
	})
	return slices.Contains(touched, true), errors.Join(errs...)
}
