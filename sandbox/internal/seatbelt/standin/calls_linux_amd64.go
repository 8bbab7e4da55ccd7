package main

import (
	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/seatbelt/model"
)

// olderHandlers covers the calls that newer architectures lack.
func olderHandlers() map[uintptr]handler {
	return map[uintptr]handler{
		unix.SYS_OPEN: opens(byPath(0), 1),
		unix.SYS_CREAT: func(c *call) unix.Errno {
			return c.open(byPath(0), unix.O_CREAT|unix.O_WRONLY)
		},
		unix.SYS_STAT:     examines(byPath(0)),
		unix.SYS_LSTAT:    examines(byLinkPath(0)),
		unix.SYS_READLINK: examines(byLinkPath(0)),
		unix.SYS_ACCESS:   accesses(byPath(0), 1),
		unix.SYS_MKDIR:    creates(byLinkPath(0), model.Folder),
		unix.SYS_MKNOD:    creates(byLinkPath(0), model.Special),
		unix.SYS_SYMLINK:  creates(byLinkPath(1), model.Special),
		unix.SYS_UNLINK:   does("file-write-unlink", byLinkPath(0)),
		unix.SYS_RMDIR:    does("file-write-unlink", byLinkPath(0)),
		unix.SYS_RENAME:   renames(byLinkPath(0), byLinkPath(1)),
		unix.SYS_LINK:     links(byLinkPath(0), byLinkPath(1)),
		unix.SYS_CHMOD:    does("file-write-mode", byPath(0)),
		unix.SYS_CHOWN:    does("file-write-owner", byPath(0)),
		unix.SYS_LCHOWN:   does("file-write-owner", byLinkPath(0)),
		unix.SYS_UTIME:    does("file-write-times", byPath(0)),
		unix.SYS_UTIMES:   does("file-write-times", byPath(0)),
	}
}
