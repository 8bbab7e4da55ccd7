package workspace

import (
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
)

// coveredControls returns the state of the hidden control files among the
// writable paths. The walk passes over them, but one that is replaced from
// outside is no longer covered.
func (b Boundary) coveredControls() map[string]fsutil.Stamp {
	stamps := map[string]fsutil.Stamp{}
	for _, rel := range b.Hidden {
		if !Control(rel) || !slices.Contains(b.Write, ".") && !fsutil.WithinAny(b.Write, rel) {
			continue
		}
		if info, err := os.Lstat(filepath.Join(b.Root, rel)); err == nil {
			stamps[rel] = fsutil.StampOf(info)
		}
	}
	return stamps
}

// altered takes no notice of what changes inside a folder, as Git's and Beads' do.
func altered(then, now fsutil.Stamp) bool {
	return then.Inode != now.Inode || !now.Mode.IsDir() && then != now
}
