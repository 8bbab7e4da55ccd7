package workspace

import (
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
)

// hiddenControlStamps returns the stamps of the hidden control files in the writable paths. The
// walk skips hidden files, but these must be watched: once a process outside the sandbox replaces
// one, the sandbox no longer hides it.
func (b Boundary) hiddenControlStamps() map[string]fsutil.Stamp {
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

// altered reports whether a control file was replaced or changed. A folder counts only if it was
// replaced, because the contents of folders such as .git and .beads change in normal use.
func altered(then, now fsutil.Stamp) bool {
	return then.Inode != now.Inode || !now.Mode.IsDir() && then != now
}
