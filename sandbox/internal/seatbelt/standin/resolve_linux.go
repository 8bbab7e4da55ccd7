package main

import (
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/seatbelt/model"
)

const maxLinks = 32 // as on macOS

// A file is where a call's path leads. Its zero value is no file at all, such as a pipe.
type file struct {
	path   string
	kind   model.Type
	exists bool
	// creatable is set for a missing name in a folder that exists.
	creatable bool
}

// locate follows the path that l finds in the call's arguments.
func (c *call) locate(l locator) (file, unix.Errno) {
	var p string
	if l.path != none {
		p = c.text(l.path)
	}
	if l.flags != none && c.int(l.flags)&unix.AT_SYMLINK_NOFOLLOW != 0 {
		l.follow = false
	}
	if path.IsAbs(p) {
		return c.resolve("/", p, l.follow)
	}
	start := "cwd"
	if l.dir != none && c.int(l.dir) != unix.AT_FDCWD {
		start = "fd/" + strconv.Itoa(c.int(l.dir))
	} else if p == "" {
		return file{}, 0
	}
	dir, _ := os.Readlink(c.proc(start))
	switch {
	case !path.IsAbs(dir):
		return file{}, 0
	case p == "":
		f, _ := lookAt(dir)
		return f, 0
	}
	return c.resolve(dir, p, l.follow)
}

func lookAt(p string) (f file, link bool) {
	var stat unix.Stat_t
	f = file{path: p, exists: unix.Lstat(p, &stat) == nil}
	switch stat.Mode & unix.S_IFMT {
	case 0, unix.S_IFREG:
	case unix.S_IFDIR:
		f.kind = model.Folder
	default:
		f.kind = model.Special
	}
	return f, stat.Mode&unix.S_IFMT == unix.S_IFLNK
}

// descriptor matches Linux's links to a process's open files. On macOS these
// are devices under /dev/fd, and opening one duplicates the descriptor.
var descriptor = regexp.MustCompile(`^/proc/[0-9]+/fd(/[0-9]+)?$`)

// resolve walks p from dir. Seatbelt is asked about each link that is followed,
// and about whether the final name may be known to exist. It is not asked about
// the folders on the way.
func (c *call) resolve(dir, p string, follow bool) (file, unix.Errno) {
	f := file{path: dir, kind: model.Folder, exists: true}
	follow = follow || strings.HasSuffix(p, "/")
	for links := 0; p != ""; {
		var name string
		name, p, _ = strings.Cut(strings.TrimLeft(p, "/"), "/")
		p = strings.TrimLeft(p, "/")
		parent, inFolder, link := f.path, f.kind == model.Folder, false
		if parent == "/proc" && (name == "self" || name == "thread-self") {
			name = strconv.Itoa(c.pid())
		}
		f, link = lookAt(path.Join(parent, name))
		if !f.exists {
			f.path, f.creatable = path.Join(f.path, p), p == "" && inFolder
			break
		}
		if !link || p == "" && (!follow || descriptor.MatchString(f.path)) {
			continue
		}
		links++
		if links > maxLinks {
			return f, unix.ELOOP
		}
		if errno := c.onFile("file-read-metadata", f); errno != 0 {
			return f, errno
		}
		target, _ := os.Readlink(f.path)
		p, f.path = strings.TrimSuffix(target+"/"+p, "/"), parent
		if path.IsAbs(target) {
			f.path = "/"
		}
		f.kind = model.Folder
	}
	return f, c.onFile("file-test-existence", f)
}
