package main

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/seatbelt/model"
)

// onExisting asks the profile about each operation on f in turn. It leaves a missing file for Linux
// to report, since macOS looks a name up before it asks Seatbelt.
func (c *call) onExisting(f file, ops ...string) unix.Errno {
	for _, op := range ops {
		if !f.exists {
			break
		}
		if errno := c.onFile(op, f); errno != 0 {
			return errno
		}
	}
	return 0
}

// onNew asks the profile about creating f. It leaves a name that is taken for Linux to report.
func (c *call) onNew(f file, kind model.Type) unix.Errno {
	f.kind = kind
	if !f.creatable {
		return 0
	}
	return c.onFile("file-write-create", f)
}

func (c *call) with(l locator, then func(file) unix.Errno) unix.Errno {
	f, errno := c.locate(l)
	if errno != 0 {
		return errno
	}
	return then(f)
}

func does(op string, l locator) handler {
	return func(c *call) unix.Errno {
		return c.with(l, func(f file) unix.Errno { return c.onExisting(f, op) })
	}
}

// examines returns the handler for a call that reads metadata. It always allows fstat, which Linux
// spells as a stat of an empty path.
func examines(l locator) handler {
	check := does("file-read-metadata", l)
	return func(c *call) unix.Errno {
		if c.sandbox == nil || c.text(l.path) == "" {
			return 0
		}
		return check(c)
	}
}

func creates(l locator, kind model.Type) handler {
	return func(c *call) unix.Errno {
		return c.with(l, func(f file) unix.Errno { return c.onNew(f, kind) })
	}
}

func opens(l locator, flags int) handler {
	return func(c *call) unix.Errno { return c.open(l, c.int(flags)) }
}

func (c *call) open(l locator, flags int) unix.Errno {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	var ops []string
	switch mode := flags & unix.O_ACCMODE; {
	case flags&unix.O_TMPFILE == unix.O_TMPFILE:
		return unix.EOPNOTSUPP // macOS has no files without a name.
	case flags&exclusive == exclusive:
	case flags&unix.O_PATH != 0:
		ops = []string{"file-read-metadata"}
	case mode == unix.O_WRONLY:
		ops = []string{"file-write-data"}
	case mode == unix.O_RDWR, flags&unix.O_TRUNC != 0:
		ops = []string{"file-read-data", "file-write-data"}
	case c.sandbox == nil && flags&unix.O_CREAT == 0:
		return 0
	default:
		ops = []string{"file-read-data"}
	}
	l.follow = flags&unix.O_NOFOLLOW == 0 && flags&exclusive != exclusive
	return c.with(l, func(f file) unix.Errno {
		switch {
		case f.exists, flags&unix.O_CREAT == 0:
			return c.onExisting(f, ops...)
		case strings.HasPrefix(path.Base(f.path), "sh-thd."):
			return c.hereDocument()
		}
		return c.onNew(f, model.File)
	})
}

// hereDocument is called when Linux's bash creates the file for a here-document, and asks the
// profile about the file that bash 3.2 would use. Bash 3.2 ignores TMPDIR. It takes the first of
// /var/tmp and /tmp that passes access(W_OK), or else the current folder. Source:
// apple-oss-distributions/bash, redir.c and lib/sh/tmpfile.c.
func (c *call) hereDocument() unix.Errno {
	dir, _ := os.Readlink(c.proc("cwd"))
	for _, candidate := range []string{"/var/tmp", "/tmp"} {
		if f, errno := c.resolve("/", candidate, true); errno == 0 && c.onExisting(f, "file-read-metadata", "file-write-data") == 0 {
			dir = f.path
			break
		}
	}
	f := file{path: dir + "/sh-thd-" + strconv.Itoa(1_000_000_000+c.thread), exists: true}
	return c.onExisting(f, "file-write-create", "file-write-data", "file-read-data", "file-write-unlink")
}

// questions is a made-up folder through which tests query the profile. access(2) on OPERATION/NAME
// in it succeeds if the caller may do that operation on that name.
const questions = "/dev/seatbelt/"

func accesses(l locator, mode int) handler {
	return func(c *call) unix.Errno {
		if question, asked := strings.CutPrefix(c.text(l.path), questions); asked {
			return c.question(question)
		}
		return c.with(l, func(f file) unix.Errno {
			ops := []string{"file-read-metadata"}
			if c.int(mode)&unix.R_OK != 0 {
				ops = append(ops, "file-read-data")
			}
			if c.int(mode)&unix.W_OK != 0 {
				ops = append(ops, "file-write-data")
			}
			return c.onExisting(f, ops...)
		})
	}
}

func (c *call) question(text string) unix.Errno {
	op, name, _ := strings.Cut(text, "/")
	if !model.Known(op) {
		return unix.EINVAL
	}
	name, local := strings.CutPrefix(name, "local:")
	if errno := c.ask(op, model.Target{Name: name, Local: local}); errno != 0 {
		return errno
	}
	return succeed
}

// onPair locates the two files of a rename or a link.
func onPair(first, second locator, check func(c *call, from, to file) unix.Errno) handler {
	return func(c *call) unix.Errno {
		return c.with(first, func(from file) unix.Errno {
			return c.with(second, func(to file) unix.Errno {
				if !from.exists {
					return 0
				}
				return check(c, from, to)
			})
		})
	}
}

func renames(first, second locator) handler {
	return onPair(first, second, func(c *call, from, to file) unix.Errno {
		for _, f := range []file{from, to} {
			if errno := c.onExisting(f, "file-write-unlink"); errno != 0 {
				return errno
			}
		}
		to.creatable = to.creatable || to.exists
		return c.onNew(to, from.kind)
	})
}

func links(first, second locator) handler {
	return onPair(first, second, func(c *call, from, to file) unix.Errno {
		// glibc makes a semaphore under a random name, and then links it to its own.
		if name, isSemaphore := strings.CutPrefix(to.path, semaphores); isSemaphore {
			return c.ask("ipc-posix-sem-create", model.Target{Name: "/" + name})
		}
		if errno := c.onExisting(from, "file-link"); errno != 0 {
			return errno
		}
		return c.onNew(to, from.kind)
	})
}

// executes returns the handler for an exec call. Besides the program, it asks about a script's
// interpreter, and about the C library, to which every macOS program is linked.
func executes(l locator) handler {
	return func(c *call) unix.Errno {
		return c.with(l, func(f file) (errno unix.Errno) {
			for depth := 0; f.exists && c.sandbox != nil && depth < maxLinks; depth++ {
				errno = c.onExisting(f, "process-exec*")
				if errno != 0 {
					return errno
				}
				interpreter := interpreterOf(f)
				if interpreter == "" {
					library := file{path: "/usr/lib/libSystem.B.dylib", exists: true}
					return c.onExisting(library, "file-read-data", "file-map-executable")
				}
				f, errno = c.resolve("/", interpreter, true)
				if errno != 0 {
					return errno
				}
			}
			return 0
		})
	}
}

func interpreterOf(f file) string {
	if f.kind != model.File {
		return ""
	}
	program, err := os.Open(f.path)
	if err != nil {
		return ""
	}
	defer program.Close()
	head := make([]byte, 256)
	n, _ := program.Read(head)
	line, isScript := strings.CutPrefix(string(head[:n]), "#!")
	if words := strings.Fields(line); isScript && len(words) > 0 {
		return words[0]
	}
	return ""
}

// ioctl checks an ioctl on a device, and allows any other. It also records which terminals a
// sandbox opens.
func (c *call) ioctl() unix.Errno {
	if c.sandbox == nil {
		return 0
	}
	return c.with(byFD(0), func(f file) unix.Errno {
		if !strings.HasPrefix(f.path, "/dev/") {
			return 0
		}
		if path.Base(f.path) == "ptmx" {
			c.sandbox.terminals[terminals+field(c.proc("fdinfo/"+strconv.Itoa(c.int(0))), "tty-index")] = true
		}
		return c.onExisting(f, "file-ioctl")
	})
}
