package main

import (
	"cmp"
	"maps"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/seatbelt/model"
)

// A locator says which arguments of a call name a file.
type locator struct {
	// dir, path and flags are argument numbers, or none. Without a path, dir is the file.
	dir, path, flags int
	// follow is whether a final link is followed, unless the flags say otherwise.
	follow bool
}

const none = -1

func byPath(i int) locator     { return locator{none, i, none, true} }
func byLinkPath(i int) locator { return locator{none, i, none, false} }
func byLinkAt(i int) locator   { return locator{i, i + 1, none, false} }
func byAt(flags int) locator   { return locator{0, 1, flags, true} }
func byFD(i int) locator       { return locator{i, none, none, true} }

func fails(errno unix.Errno) handler { return func(*call) unix.Errno { return errno } }

// handlers maps each system call to the Seatbelt operations that its macOS
// counterpart asks about.
func handlers() map[uintptr]handler {
	all := map[uintptr]handler{
		unix.SYS_OPENAT:            opens(byAt(none), 2),
		unix.SYS_NEWFSTATAT:        examines(byAt(3)),
		unix.SYS_STATX:             examines(byAt(2)),
		unix.SYS_STATFS:            examines(byPath(0)),
		unix.SYS_READLINKAT:        examines(byLinkAt(0)),
		unix.SYS_CHDIR:             examines(byPath(0)),
		unix.SYS_INOTIFY_ADD_WATCH: examines(byPath(1)),
		unix.SYS_FACCESSAT:         accesses(byAt(none), 2),
		unix.SYS_FACCESSAT2:        accesses(byAt(3), 2),
		unix.SYS_GETXATTR:          does("file-read-xattr", byPath(0)),
		unix.SYS_LGETXATTR:         does("file-read-xattr", byLinkPath(0)),
		unix.SYS_MKDIRAT:           creates(byLinkAt(0), model.Folder),
		unix.SYS_MKNODAT:           creates(byLinkAt(0), model.Special),
		unix.SYS_SYMLINKAT:         creates(byLinkAt(1), model.Special),
		unix.SYS_UNLINKAT:          does("file-write-unlink", byLinkAt(0)),
		unix.SYS_RENAMEAT:          renames(byLinkAt(0), byLinkAt(2)),
		unix.SYS_RENAMEAT2:         renames(byLinkAt(0), byLinkAt(2)),
		unix.SYS_LINKAT:            links(byLinkAt(0), byLinkAt(2)),
		unix.SYS_TRUNCATE:          does("file-write-data", byPath(0)),
		unix.SYS_FCHMOD:            does("file-write-mode", byFD(0)),
		unix.SYS_FCHMODAT:          does("file-write-mode", byAt(none)),
		unix.SYS_FCHMODAT2:         does("file-write-mode", byAt(3)),
		unix.SYS_FCHOWN:            does("file-write-owner", byFD(0)),
		unix.SYS_FCHOWNAT:          does("file-write-owner", byAt(4)),
		unix.SYS_UTIMENSAT:         does("file-write-times", byAt(3)),
		unix.SYS_SETXATTR:          does("file-write-xattr", byPath(0)),
		unix.SYS_LSETXATTR:         does("file-write-xattr", byLinkPath(0)),
		unix.SYS_FSETXATTR:         does("file-write-xattr", byFD(0)),
		unix.SYS_REMOVEXATTR:       does("file-write-xattr", byPath(0)),
		unix.SYS_LREMOVEXATTR:      does("file-write-xattr", byLinkPath(0)),
		unix.SYS_FREMOVEXATTR:      does("file-write-xattr", byFD(0)),
		unix.SYS_EXECVE:            executes(byPath(0)),
		unix.SYS_EXECVEAT:          executes(byAt(4)),
		unix.SYS_MMAP:              does("file-map-executable", byFD(4)),
		unix.SYS_IOCTL:             (*call).ioctl,

		unix.SYS_SOCKET:  (*call).socket,
		unix.SYS_BIND:    func(c *call) unix.Errno { return c.onAddress("network-bind", c.args[1], c.int(2)) },
		unix.SYS_LISTEN:  (*call).listen,
		unix.SYS_CONNECT: func(c *call) unix.Errno { return c.onAddress("network-outbound", c.args[1], c.int(2)) },
		unix.SYS_SENDTO:  func(c *call) unix.Errno { return c.onAddress("network-outbound", c.args[4], c.int(5)) },
		unix.SYS_SENDMSG: (*call).sendMessage,

		unix.SYS_KILL:       (*call).signal,
		unix.SYS_PIDFD_OPEN: (*call).signal,
		unix.SYS_SEMGET:     func(c *call) unix.Errno { return c.ask("ipc-sysv-sem", model.Target{}) },

		// macOS has neither, and both would get past the handlers above.
		unix.SYS_OPENAT2:        fails(unix.ENOSYS),
		unix.SYS_IO_URING_SETUP: fails(unix.ENOSYS),
	}
	maps.Copy(all, olderHandlers())
	return all
}

// signal checks a call that signals a process. A process group is judged by its leader.
func (c *call) signal() unix.Errno {
	pid := c.int(0)
	return c.ask("signal", model.Target{Process: c.relation(cmp.Or(max(pid, -pid), c.thread))})
}
