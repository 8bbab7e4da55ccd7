package filetree

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"

	"golang.org/x/sys/unix"
)

// Read reads a folder, or one file. It refuses special files, links that could leave the folder,
// names that are not portable, and anything over a limit.
func Read(source string) (*Tree, error) { return read(source, false) }

// ReadCheckout is like Read, but leaves out a top-level .git, since the folder may be a Git
// checkout of an asset.
func ReadCheckout(source string) (*Tree, error) { return read(source, true) }

// The flags for opening entries. Each name is opened relative to its folder without following
// links, so an entry that is swapped during the read cannot lead outside. os.Root would do the same
// with twice the system calls. No open may block on a named pipe.
const (
	openTop    = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY
	openFile   = openTop | unix.O_NOFOLLOW
	openFolder = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_DIRECTORY
)

func read(source string, checkout bool) (*Tree, error) {
	r := &reader{Builder: Builder{Origin: source}, checkout: checkout}
	fd, err := unix.Open(source, openFolder, 0)
	if errors.Is(err, unix.ENOTDIR) {
		r.Origin, r.tree.Single = filepath.Dir(source), true
		fd, err = unix.Open(source, openTop, 0)
		err = r.file(fd, err, filepath.Base(source))
	} else {
		err = r.folder(fd, err, ".")
	}
	if err != nil {
		return nil, err
	}
	return r.Tree()
}

type reader struct {
	Builder
	checkout bool
}

// folder adds the entries of an open folder, and closes it. fd and err are the result of the open.
func (r *reader) folder(fd int, err error, name string) error {
	if err != nil {
		return r.unreadable(name, err)
	}
	dir := os.NewFile(uintptr(fd), filepath.Join(r.Origin, name))
	defer dir.Close()
	entries, err := dir.ReadDir(MaxEntries + 1)
	switch {
	case errors.Is(err, io.EOF):
		r.tree.Extras = r.tree.Extras || name != "."
	case err != nil:
		return r.unreadable(name, err)
	case len(entries) > MaxEntries:
		return r.tooMany()
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		if err := r.entry(fd, entry, path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) entry(dir int, entry fs.DirEntry, name string) error {
	switch mode := entry.Type(); {
	case Ignored(name):
		r.tree.Generated = append(r.tree.Generated, name)
		fallthrough
	case r.checkout && name == ".git":
		r.tree.Extras = true
		return nil
	case mode.IsDir():
		if err := r.reserve(name, true); err != nil {
			return err
		}
		fd, err := unix.Openat(dir, entry.Name(), openFolder|unix.O_NOFOLLOW, 0)
		return r.folder(fd, err, name)
	case mode == fs.ModeSymlink:
		target := make([]byte, maxPath+1) // A target that fills the buffer is refused as too long.
		n, err := unix.Readlinkat(dir, entry.Name(), target)
		if err != nil {
			return r.unreadable(name, err)
		}
		return r.Add(name, Link, int64(n), bytes.NewReader(target))
	case mode.IsRegular():
		fd, err := unix.Openat(dir, entry.Name(), openFile, 0)
		return r.file(fd, err, name)
	}
	return r.special(name)
}

func (r *reader) special(name string) error {
	return r.invalid(name, "an asset cannot hold a pipe, socket or device", "remove it")
}

// file adds an open file, and closes it. fd and err are the result of the open.
func (r *reader) file(fd int, err error, name string) error {
	var info unix.Stat_t
	if err == nil {
		defer unix.Close(fd)
		err = unix.Fstat(fd, &info)
	}
	switch {
	case err != nil:
		return r.unreadable(name, err)
	case info.Mode&unix.S_IFMT != unix.S_IFREG:
		return r.special(name)
	case info.Mode&0o100 != 0:
		return r.Add(name, Exec, info.Size, descriptor(fd))
	}
	return r.Add(name, Plain, info.Size, descriptor(fd))
}

// A descriptor is an open regular file.
type descriptor int

func (fd descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(fd), p)
	if n == 0 && err == nil {
		err = io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}

func (b *Builder) unreadable(name string, err error) error {
	if name == "." && errors.Is(err, fs.ErrNotExist) {
		return b.finding(finding.AssetMissing, name, "there is no such asset", "restore it, or correct the path")
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return b.finding(finding.AssetUnreadable, name, "cannot read the asset: "+err.Error(), "make sure that every file is whole and that you can read it")
}
