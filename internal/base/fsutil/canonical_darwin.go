package fsutil

import (
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// diskSpelling returns a resolved path in the letter case and Unicode form that the disk uses.
// macOS also accepts other spellings, and comparing those as text would mistake a protected path
// for an ordinary one.
func diskSpelling(p string) string {
	if p == "/" {
		return p
	}
	fd, err := unix.Open(p, unix.O_EVTONLY|unix.O_SYMLINK|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		name := make([]byte, unix.PathMax)
		var pinner runtime.Pinner
		pinner.Pin(&name[0])
		defer pinner.Unpin()
		_, err = unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(&name[0]))))
		// For a file with several hard links, F_GETPATH may return another of its names.
		var stat unix.Stat_t
		if err == nil && unix.Fstat(fd, &stat) == nil && (stat.Mode&unix.S_IFMT == unix.S_IFDIR || stat.Nlink == 1) {
			return unix.ByteSliceToString(name)
		}
	}
	return filepath.Join(diskSpelling(filepath.Dir(p)), filepath.Base(p))
}
