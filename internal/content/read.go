package content

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentflow/internal/fsutil"
)

// Read reads a folder, or one file. It refuses special files, links that could
// leave the folder, names that some disk cannot hold, and what is past a limit.
func Read(source string) (*Tree, error) { return read(source, false) }

// ReadCheckout is Read for a folder that may be a Git checkout of an asset,
// whose .git it leaves out.
func ReadCheckout(source string) (*Tree, error) { return read(source, true) }

func read(source string, checkout bool) (*Tree, error) {
	r := &reader{Builder: Builder{Origin: source}, checkout: checkout}
	var err error
	// Without the slash this would wait for ever on a named pipe.
	if r.root, err = os.OpenRoot(source + "/"); errors.Is(err, syscall.ENOTDIR) {
		r.Origin, r.tree.Single = filepath.Dir(source), true
		err = r.file(func(_ string, flag int, mode fs.FileMode) (*os.File, error) {
			return os.OpenFile(source, flag, mode)
		}, filepath.Base(source))
	} else if err != nil {
		err = r.unreadable(".", err)
	} else {
		defer r.root.Close()
		err = r.folder(".")
	}
	if err != nil {
		return nil, err
	}
	return r.Tree()
}

type reader struct {
	Builder
	root     *os.Root
	checkout bool
}

func (r *reader) folder(name string) error {
	dir, err := r.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return r.unreadable(name, err)
	}
	entries, err := dir.ReadDir(MaxEntries + 1)
	switch _ = dir.Close(); {
	case errors.Is(err, io.EOF):
		r.tree.Extras = r.tree.Extras || name != "."
	case err != nil:
		return r.unreadable(name, err)
	case len(entries) > MaxEntries:
		return r.tooMany()
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		if err := r.entry(path.Join(name, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) entry(name string, mode fs.FileMode) error {
	switch {
	case Ignored(name):
		r.tree.Generated = append(r.tree.Generated, name)
		fallthrough
	case r.checkout && name == ".git":
		r.tree.Extras = true
		return nil
	case mode.IsDir():
		if err := r.take(name, true); err != nil {
			return err
		}
		return r.folder(name)
	case mode == fs.ModeSymlink:
		target, err := r.root.Readlink(name)
		if err != nil {
			return r.unreadable(name, err)
		}
		return r.Add(name, Link, int64(len(target)), strings.NewReader(target))
	case mode.IsRegular():
		return r.file(r.root.OpenFile, name)
	}
	return r.special(name)
}

func (r *reader) special(name string) error {
	return r.flaw(name, "an asset cannot hold a pipe, socket or device", "remove it")
}

func (r *reader) file(open func(string, int, fs.FileMode) (*os.File, error), name string) error {
	f, info, err := fsutil.OpenRegular(open, name)
	if errors.Is(err, fsutil.ErrNotRegular) {
		return r.special(name)
	} else if err != nil {
		return r.unreadable(name, err)
	}
	defer f.Close()
	if info.Mode()&0o100 != 0 {
		return r.Add(name, Exec, info.Size(), f)
	}
	return r.Add(name, Plain, info.Size(), f)
}

func (b *Builder) unreadable(name string, err error) error {
	if name == "." && errors.Is(err, fs.ErrNotExist) {
		return b.finding("asset-missing", name, "there is no such asset", "restore it, or correct the path")
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return b.finding("asset-unreadable", name, "cannot read the asset: "+err.Error(), "make sure that every file is whole and that you can read it")
}
