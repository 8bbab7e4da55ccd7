package fsutil

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func changeTime(s *syscall.Stat_t) int64 { return s.Ctimespec.Nano() }

func lstatAt(folder int, name string, stat *unix.Stat_t) error {
	return unix.Fstatat(folder, name, stat, unix.AT_SYMLINK_NOFOLLOW)
}
