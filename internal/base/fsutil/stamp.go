package fsutil

import (
	"errors"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Stamp changes whenever a file is written, replaced or has its mode changed.
// It includes the change time, which no process can set back.
type Stamp struct {
	Mode              fs.FileMode
	Inode             uint64
	Size              int64
	Modified, Changed int64
}

// StampOf returns the stamp in the result of a stat.
func StampOf(info fs.FileInfo) Stamp {
	stamp := Stamp{Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		stamp.Inode, stamp.Changed = stat.Ino, changeTime(stat)
	}
	return stamp
}

// StampAt returns the stamp of one name in an open folder, without following a link. In a walk it
// is faster than Lstat, which looks up every parent folder again.
func StampAt(folder int, name string) (Stamp, error) {
	var stat unix.Stat_t
	err := lstatAt(folder, name, &stat)
	for errors.Is(err, unix.EINTR) {
		err = lstatAt(folder, name, &stat)
	}
	mode := fs.FileMode(stat.Mode & 0o777)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	case unix.S_IFBLK:
		mode |= fs.ModeDevice
	case unix.S_IFCHR:
		mode |= fs.ModeDevice | fs.ModeCharDevice
	}
	for i, bit := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if stat.Mode&(unix.S_ISVTX<<i) != 0 {
			mode |= bit
		}
	}
	return Stamp{Mode: mode, Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}, err
}
