package fsutil

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Clone copies the file, link or tree at from to the new path to, sharing blocks if the file system
// can. It follows no link at or beneath from.
//
// The paths in hidden are never read: each becomes an empty file or folder. An unreadable entry
// beneath from becomes an empty entry that is also unreadable.
func Clone(from, to string, hidden ...string) error {
	src, err := os.OpenRoot(filepath.Dir(from))
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenRoot(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer dst.Close()
	c := cloner{top: from, hidden: map[string]bool{}, aboveHidden: Lineage(hidden)}
	for _, p := range hidden {
		c.hidden[p] = true
	}
	return c.clone(place{src, from}, place{dst, to})
}

type cloner struct {
	top                 string
	hidden, aboveHidden map[string]bool
}

// A place is a path, with the open folder that holds it.
type place struct {
	folder *os.Root
	path   string
}

func (p place) name() string { return filepath.Base(p.path) }

func (c cloner) clone(from, to place) error {
	info, err := from.folder.Lstat(from.name())
	switch {
	case err != nil:
		return c.ignoreRemoved(from, err)
	case c.hidden[from.path]:
		return placeholder(to, info, 0o700)
	case !info.IsDir() && !info.Mode().IsRegular():
		return Copy(from.folder, from.name(), to.folder, to.name())
	}
	in, err := openSame(from, info)
	if denied(err) && from.path != c.top {
		return placeholder(to, info, 0)
	} else if err != nil {
		return c.ignoreRemoved(from, err)
	}
	defer in.Close()
	switch {
	case !c.aboveHidden[from.path] && CloneOpen(in, to.path):
		return nil
	case info.IsDir():
		return c.cloneEntries(in, from, to, info)
	}
	return writeCopy(in, info, to.folder, to.name())
}

// ignoreRemoved returns err, or nil if the entry was only removed after its folder was listed.
func (c cloner) ignoreRemoved(from place, err error) error {
	if errors.Is(err, fs.ErrNotExist) && from.path != c.top {
		return nil
	}
	return err
}

func (c cloner) cloneEntries(dir *os.File, from, to place, info fs.FileInfo) error {
	names, err := dir.Readdirnames(-1)
	if err := errors.Join(err, to.folder.Mkdir(to.name(), 0o700)); err != nil {
		return err
	}
	src, err := from.folder.OpenRoot(from.name())
	if err != nil {
		return err
	}
	defer src.Close()
	if opened, err := src.Stat("."); err != nil || !os.SameFile(info, opened) {
		return errors.Join(replaced(from), err)
	}
	dst, err := to.folder.OpenRoot(to.name())
	if err != nil {
		return err
	}
	defer dst.Close()
	for _, name := range names {
		if err := c.clone(place{src, filepath.Join(from.path, name)}, place{dst, filepath.Join(to.path, name)}); err != nil {
			return err
		}
	}
	return to.folder.Chmod(to.name(), info.Mode().Perm())
}

// openSame opens p and checks that it is still the file that info describes. Another run may be
// writing in the tree, and could have replaced the file with a link to a hidden one.
func openSame(p place, info fs.FileInfo) (*os.File, error) {
	f, err := p.folder.OpenFile(p.name(), readNonblocking, 0)
	if err != nil {
		return nil, err
	}
	opened, err := f.Stat()
	if err == nil && !os.SameFile(info, opened) {
		// Accept a file that an editor saved by rename, since the new file is not a link.
		if now, _ := p.folder.Lstat(p.name()); !os.SameFile(now, opened) || now.Mode().Type() != info.Mode().Type() {
			err = replaced(p)
		}
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func replaced(p place) error { return fmt.Errorf("%s was replaced while it was being copied", p.path) }

func placeholder(to place, like fs.FileInfo, perm fs.FileMode) error {
	if like.IsDir() {
		return to.folder.Mkdir(to.name(), perm)
	}
	return to.folder.WriteFile(to.name(), nil, perm&^0o111)
}
