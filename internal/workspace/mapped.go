package workspace

import (
	"errors"
	"os"
	"slices"
	"time"

	"agentflow/internal/base/parallel"
)

// WatchMappings prepares Sweep for a disk in memory, where a write through a
// shared mapping can leave a file's times as they were. Elsewhere it does nothing.
func (s *Snapshot) WatchMappings() {
	s.inMemory = inMemory(s.boundary.Root) || slices.ContainsFunc(s.boundary.Write, func(rel string) bool { return inMemory(s.abs(rel)) })
	if s.inMemory && len(s.sums) < s.files.len() {
		s.HashContents()
	}
}

// touchMapped sets the time of each file whose content alone has changed, as
// another disk would have. It reports whether there was one.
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
