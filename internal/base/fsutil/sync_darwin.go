package fsutil

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// maxSingleSyncs sets no limit, since fsync on macOS only hands the data to the drive.
const maxSingleSyncs = math.MaxInt

// finishSync empties the cache of the drive that holds f: File.Sync uses F_FULLFSYNC. If whole is
// set, it first writes out all files.
func finishSync(f *os.File, whole bool) error {
	if whole {
		if err := unix.Sync(); err != nil {
			return err
		}
	}
	return f.Sync()
}
