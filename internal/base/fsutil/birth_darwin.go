package fsutil

import "golang.org/x/sys/unix"

// Birth returns the inode number of p, and when p was created, in nanoseconds. Together they tell
// a folder from a later one at the same path.
func Birth(p string) (inode uint64, created int64, err error) {
	var stat unix.Stat_t
	err = unix.Stat(p, &stat)
	return stat.Ino, stat.Btim.Nano(), err
}
