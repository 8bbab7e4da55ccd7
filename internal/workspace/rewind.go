package workspace

import (
	"os"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
)

// Rewind removes from the snapshot the entries that changed between two times, so that Sweep and
// Changed treat them as new. It leaves control files to Forget. Recovery uses the two to
// reconstruct the snapshot that a dead launcher took before its run.
func (s *Snapshot) Rewind(since, until time.Time) {
	between := func(stamp fsutil.Stamp) bool {
		return stamp.Changed >= since.UnixNano() && stamp.Changed <= until.UnixNano()
	}
	s.files.delete(func(f file) bool { return between(f.stamp) })
	s.folders = slices.DeleteFunc(s.folders, func(f file) bool { return between(f.stamp) })
	s.special = slices.DeleteFunc(s.special, func(rel string) bool {
		info, err := os.Lstat(s.abs(rel))
		return err == nil && between(fsutil.StampOf(info))
	})
}
