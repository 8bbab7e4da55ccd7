package fsutil

import (
	"io/fs"
	"syscall"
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
