package fsutil

import (
	"os"

	"golang.org/x/sys/unix"
)

// CloneOpen makes a copy-on-write clone of an open file or folder at the new path to, and reports
// whether that worked. It works only on APFS, within one volume.
func CloneOpen(from *os.File, to string) bool {
	if unix.Fclonefileat(int(from.Fd()), unix.AT_FDCWD, to, unix.CLONE_NOFOLLOW|unix.CLONE_NOOWNERCOPY) != nil {
		return false
	}
	// A clone has its original's flags, and the clone of a locked file could not be removed.
	if resolved, err := Real(to); err == nil {
		clearFlags(resolved)
	}
	return true
}
