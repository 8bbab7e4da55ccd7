package workspace

import (
	"os"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
)

// Rewind drops all but the control files that changed between two times, so
// that Sweep and Changed take them for new. With Forget, it stands in for the
// snapshot of a launcher that died.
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
