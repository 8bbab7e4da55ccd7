package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func blockSize(disk *unix.Statfs_t) int64 { return int64(disk.Bsize) }

// allocate gives f size bytes of the disk. APFS does not compress what a program writes.
func allocate(f *os.File, size int64) error {
	_, err := f.Write(make([]byte, size))
	return err
}
