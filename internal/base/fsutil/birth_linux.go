package fsutil

import "golang.org/x/sys/unix"

// Birth returns the inode number of p, and when p was created, in nanoseconds. Together they tell
// a folder from a later one at the same path. created is 0 if the file system does not record it.
func Birth(p string) (inode uint64, created int64, err error) {
	var statx unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, p, 0, unix.STATX_INO|unix.STATX_BTIME, &statx) == nil && statx.Mask&unix.STATX_BTIME != 0 {
		return statx.Ino, statx.Btime.Sec*1e9 + int64(statx.Btime.Nsec), nil
	}
	var stat unix.Stat_t
	err = unix.Stat(p, &stat)
	return stat.Ino, 0, err
}
