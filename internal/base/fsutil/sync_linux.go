package fsutil

import (
	"os"

	"golang.org/x/sys/unix"
)

// maxSingleSyncs is the most paths that are synced one by one. Each waits for the drive. One sync of
// the whole file system is faster for more, although it also writes what other programs have changed.
const maxSingleSyncs = 64

// finishSync syncs the file system that holds f, if whole is set.
func finishSync(f *os.File, whole bool) error {
	if !whole {
		return nil
	}
	return unix.Syncfs(int(f.Fd()))
}
