package fsutil

import (
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func changeTime(s *syscall.Stat_t) int64 { return s.Ctim.Nano() }

// lstatAt is fstatat without following links. For a name of usual length it makes a raw system
// call. That avoids the allocation and the call to Go's scheduler, which take a fifth of
// unix.Fstatat's time.
func lstatAt(folder int, name string, stat *unix.Stat_t) error {
	var ended [128]byte
	if copy(ended[:], name) == len(ended) || strings.IndexByte(name, 0) >= 0 {
		return unix.Fstatat(folder, name, stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	_, _, errno := syscall.RawSyscall6(unix.SYS_NEWFSTATAT, uintptr(folder), uintptr(unsafe.Pointer(&ended)), uintptr(unsafe.Pointer(stat)), unix.AT_SYMLINK_NOFOLLOW, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
