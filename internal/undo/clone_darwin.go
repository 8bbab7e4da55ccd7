package undo

import (
	"os"

	"golang.org/x/sys/unix"
)

// clone makes a copy-on-write copy, which only APFS can, on one volume.
func clone(from *os.File, to string) bool {
	return unix.Fclonefileat(int(from.Fd()), unix.AT_FDCWD, to, 0) == nil
}
