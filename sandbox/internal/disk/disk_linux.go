package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func blockSize(disk *unix.Statfs_t) int64 { return disk.Frsize }

// allocate gives f size bytes of the disk, without writing them.
func allocate(f *os.File, size int64) error { return unix.Fallocate(int(f.Fd()), 0, 0, size) }
