package publish

import (
	"os"

	"golang.org/x/sys/unix"
)

func (d folder) exchange(a, b string) error {
	return unix.RenameatxNp(d.fd(), a, d.fd(), b, unix.RENAME_SWAP)
}

func (d folder) renameExclusive(from, to string) error {
	return unix.RenameatxNp(d.fd(), from, d.fd(), to, unix.RENAME_EXCL)
}

// cloneOrCreate makes name a clone of in, and returns nil. If the disk cannot, it returns an empty file to fill.
func (d folder) cloneOrCreate(in *os.File, name string) (*os.File, error) {
	// A clone has its original's flags, and the clone of a locked file could not be changed.
	var stat unix.Stat_t
	if unix.Fstat(int(in.Fd()), &stat) == nil && stat.Flags == 0 &&
		unix.Fclonefileat(int(in.Fd()), d.fd(), name, unix.CLONE_NOFOLLOW|unix.CLONE_NOOWNERCOPY) == nil {
		return nil, nil
	}
	return d.open(name, createFlags)
}
