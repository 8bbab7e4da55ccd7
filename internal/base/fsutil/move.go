package fsutil

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// Move gives the file, link or tree at from the new path to. It follows no link at or beneath from,
// and the tree may be of any depth.
//
// Between two disks it copies, and then removes only what has not changed since it was copied. If
// the copy fails, the source is left whole and the copy is removed.
func Move(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	src, err := os.OpenRoot(path.Dir(from))
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenRoot(path.Dir(to))
	if err != nil {
		return err
	}
	defer dst.Close()
	return MoveIn(src, path.Base(from), dst, path.Base(to))
}

// MoveIn is Move for paths in open folders. It creates the folders above to, and replaces nothing.
func MoveIn(src *os.Root, from string, dst *os.Root, to string) error {
	fromDir, err := src.OpenRoot(path.Dir(from))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	if err := dst.MkdirAll(path.Dir(to), 0o700); err != nil {
		return err
	}
	toDir, err := dst.OpenRoot(path.Dir(to))
	if err != nil {
		return err
	}
	defer toDir.Close()
	from, to = path.Base(from), path.Base(to)
	if _, err := toDir.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, error(&fs.PathError{Op: "move to", Path: path.Join(toDir.Name(), to), Err: fs.ErrExist}))
	}
	if err := rename(fromDir, from, toDir, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	// After a crash, a part of the copy must not pass for the whole.
	temp := ".agentflow-" + rand.Text()
	copied, err := copyForMove(fromDir, from, toDir, temp)
	if err == nil && copied.stamp.Mode&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) == 0 {
		err = toDir.Rename(temp, to)
	}
	if err != nil {
		return errors.Join(err, toDir.RemoveAll(temp))
	}
	return copied.remove(fromDir, from)
}

// FreeName returns name if nothing is there in root, and otherwise the first free one of name~1,
// name~2 and so on.
func FreeName(root *os.Root, name string) string {
	free := name
	for n := 1; ; n++ {
		if _, err := root.Lstat(free); err != nil {
			return free
		}
		free = fmt.Sprintf("%s~%d", name, n)
	}
}

func rename(fromDir *os.Root, from string, toDir *os.Root, to string) error {
	a, err := fromDir.Open(".")
	if err != nil {
		return err
	}
	defer a.Close()
	b, err := toDir.Open(".")
	if err != nil {
		return err
	}
	defer b.Close()
	if err := unix.Renameat(int(a.Fd()), from, int(b.Fd()), to); err != nil {
		return &fs.PathError{Op: "move", Path: from, Err: err}
	}
	return nil
}

// A copiedEntry is an entry as it was when it was copied.
type copiedEntry struct {
	stamp   Stamp
	entries map[string]*copiedEntry
}

// copyForMove copies one entry of an open folder. It gives the owner whatever access the copy and
// the later removal need. Sockets, pipes and devices hold no data, and are left out.
func copyForMove(src *os.Root, from string, dst *os.Root, to string) (*copiedEntry, error) {
	info, err := src.Lstat(from)
	if err != nil {
		return nil, err
	}
	c := &copiedEntry{stamp: StampOf(info)}
	if !info.IsDir() {
		if info.Mode().IsRegular() && info.Mode()&0o400 == 0 {
			_ = src.Chmod(from, info.Mode()|0o400) // Copy reports what stays unreadable.
		}
		return c, Copy(src, from, dst, to)
	}
	if info.Mode()&0o700 != 0o700 {
		_ = src.Chmod(from, info.Mode()|0o700)
	}
	source, err := src.OpenRoot(from)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	listing, err := fs.ReadDir(source.FS(), ".")
	if err := errors.Join(err, dst.Mkdir(to, info.Mode().Perm()|0o700)); err != nil {
		return nil, err
	}
	target, err := dst.OpenRoot(to)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	c.entries = make(map[string]*copiedEntry, len(listing))
	for _, d := range listing {
		if c.entries[d.Name()], err = copyForMove(source, d.Name(), target, d.Name()); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// remove removes the entry, except for whatever was changed or added after it was copied.
func (c *copiedEntry) remove(dir *os.Root, name string) error {
	info, err := dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// The change time is no guide, since removing one hard link changes it for the others.
	now := StampOf(info)
	if now.Inode != c.stamp.Inode || !info.IsDir() && (now.Size != c.stamp.Size || now.Modified != c.stamp.Modified) {
		return fmt.Errorf("%s changed while it was being moved", name)
	}
	if len(c.entries) > 0 {
		inner, err := dir.OpenRoot(name)
		if err != nil {
			return err
		}
		for name, entry := range c.entries {
			err = cmp.Or(err, entry.remove(inner, name))
		}
		if err := errors.Join(err, inner.Close()); err != nil {
			return err
		}
	}
	return dir.Remove(name)
}
