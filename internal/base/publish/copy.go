package publish

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
)

// A Version is what was at one path at one time. The zero value means that nothing was there.
type Version struct {
	fsutil.Stamp
	// Sum is the SHA-256 of a file's content or of a link's target. It is zero if it is not known.
	Sum    [sha256.Size]byte
	Target string
}

// Exists reports whether anything was there.
func (v Version) Exists() bool { return v.Stamp != fsutil.Stamp{} }

func (v Version) isLink() bool { return v.Mode.Type() == fs.ModeSymlink }

func (v Version) hashed() bool { return v.Sum != [sha256.Size]byte{} }

// sameContent reports whether both versions are known to have the same kind, permissions and content.
func (v Version) sameContent(other Version) bool {
	// A copy never has the set-id and sticky bits, and the permissions of a link mean nothing.
	return v.hashed() && v.Sum == other.Sum && v.Mode.Type() == other.Mode.Type() && (v.isLink() || v.Mode.Perm() == other.Mode.Perm())
}

// An Entry describes one file, link or folder that was copied.
type Entry struct {
	Path     string
	Original Version
	// Copy is the stamp that the copy had when it was made.
	Copy fsutil.Stamp
}

// An Index lists what was copied. Its field names, and those of the types in it, are a stored format.
type Index []Entry

// maxHashed is the size of the largest file that is hashed as it is copied. A larger file is
// cloned, and known only by its stamp.
const maxHashed = 1 << 20

// A Treatment says what Copy does with an entry.
type Treatment int

// The treatments. Only an entry that is copied is in the index.
const (
	Copied Treatment = iota
	// Emptied becomes an empty file or folder.
	Emptied
	LeftOut
)

// Copy copies paths from the folder from to the same relative places in the existing folder to. It
// leaves out missing paths, sockets, pipes and devices. treat must be safe for concurrent use.
func Copy(ctx context.Context, from, to string, paths []string, treat func(rel string, stamp fsutil.Stamp) Treatment) (Index, error) {
	c := copier{treat: treat}
	var err error
	if c.from, err = openTop(from); err != nil {
		return nil, err
	}
	defer c.from.Close()
	if c.to, err = openTop(to); err != nil {
		return nil, err
	}
	defer c.to.Close()
	var index Index
	var level []listing
	for _, rel := range paths {
		if rel == "." {
			level = append(level, listing{dir: "."})
		} else if err := c.to.makeFolders(path.Dir(rel)); err != nil {
			return nil, err
		} else {
			level = append(level, listing{dir: path.Dir(rel), names: []string{path.Base(rel)}})
		}
	}
	// The walk is breadth-first, and copies the folders of one depth in parallel.
	for len(level) > 0 {
		var next []listing
		for _, done := range parallel.Map(level, func(l listing) copied { return c.copyListing(ctx, l) }) {
			if done.err != nil {
				return nil, done.err
			}
			for _, e := range done.entries {
				if e.Original.Mode.IsDir() {
					next = append(next, listing{dir: e.Path})
				}
			}
			index = append(index, done.entries...)
		}
		level = next
	}
	return index, c.restrictFolders(index)
}

type copier struct {
	from, to folder
	treat    func(rel string, stamp fsutil.Stamp) Treatment
}

// A listing is some names in a folder. Without names it is all of them.
type listing struct {
	dir   string
	names []string
}

type copied struct {
	entries []Entry
	err     error
}

// makeFolders creates the folder rel and its parents, as far as they are missing.
func (d folder) makeFolders(rel string) error {
	above := "."
	for name := range strings.SplitSeq(rel, "/") {
		parent, err := d.descend(above)
		if err != nil {
			return err
		}
		err = unix.Mkdirat(parent.fd(), name, 0o777)
		_ = parent.Close()
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		above = path.Join(above, name)
	}
	return nil
}

func (c copier) copyListing(ctx context.Context, l listing) (done copied) {
	src, err := c.from.descend(l.dir)
	if notAFolder(err) || errors.Is(err, fs.ErrPermission) && l.names == nil && l.dir != "." {
		return done // It has just been removed, or no command could list it either.
	} else if err != nil {
		return copied{err: err}
	}
	defer src.Close()
	dst, err := c.to.descend(l.dir)
	if err != nil {
		return copied{err: err}
	}
	defer dst.Close()
	if l.names == nil {
		if l.names, err = src.Readdirnames(-1); err != nil {
			return copied{err: ignoreMissing(err)}
		}
	}
	var buffer bytes.Buffer
	for _, name := range l.names {
		if ctx.Err() != nil {
			return copied{err: context.Cause(ctx)}
		}
		e := Entry{Path: path.Join(l.dir, name)}
		if e.Original, err = c.copyEntry(src, dst, e.Path, &buffer); err == nil && e.Original.Exists() {
			e.Copy, err = dst.stamp(name)
			done.entries = append(done.entries, e)
		}
		if ignoreMissing(err) != nil {
			return copied{err: fmt.Errorf("%s: %w", e.Path, err)}
		}
	}
	return done
}

// copyEntry copies one entry, but not what a folder holds. It returns the version that it copied,
// or zero if the entry does not belong in the index.
func (c copier) copyEntry(src, dst folder, rel string, buffer *bytes.Buffer) (v Version, err error) {
	name := path.Base(rel)
	if v.Stamp, err = src.stamp(name); err != nil || !v.Exists() {
		return Version{}, err
	}
	switch treatment := c.treat(rel, v.Stamp); {
	case treatment == LeftOut:
		return Version{}, nil
	case treatment == Emptied && v.Mode.IsDir():
		return Version{}, unix.Mkdirat(dst.fd(), name, 0o700)
	case v.Mode.IsDir():
		return v, dst.makeFolder(name, v.Mode)
	case treatment == Emptied:
		return Version{}, dst.writeFile(name, nil)
	case v.isLink():
		if v, err = src.version(name); err != nil || !v.isLink() {
			return Version{}, err
		}
		return v, unix.Symlinkat(v.Target, dst.fd(), name)
	case !v.Mode.IsRegular():
		return Version{}, nil
	}
	return copyFile(src, dst, name, v, buffer)
}

func copyFile(src, dst folder, name string, v Version, buffer *bytes.Buffer) (Version, error) {
	in, info, err := src.openFile(name)
	if errors.Is(err, fs.ErrPermission) {
		// No command could read the original either.
		return v, errors.Join(dst.writeFile(name, nil), dst.setModeAndTime(name, fsutil.Stamp{Modified: v.Modified}))
	} else if err != nil {
		return Version{}, err
	}
	defer in.Close()
	v.Stamp = fsutil.StampOf(info)
	if v.Size > maxHashed {
		err = dst.copyLarge(in, v.Size, name)
	} else {
		buffer.Reset()
		if _, err = buffer.ReadFrom(in); err == nil {
			v.Sum, err = sha256.Sum256(buffer.Bytes()), dst.writeFile(name, buffer.Bytes())
		}
	}
	if err != nil {
		return v, err
	}
	return v, dst.setModeAndTime(name, v.Stamp)
}

func (d folder) writeFile(name string, data []byte) error {
	out, err := d.open(name, createFlags)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return errors.Join(err, out.Close())
}

// makeFolder creates a folder with the permissions in mode, and full access for its owner.
func (d folder) makeFolder(name string, mode fs.FileMode) error {
	if err := unix.Mkdirat(d.fd(), name, uint32(mode.Perm()|0o700)); err != nil {
		return err
	}
	return d.chmodFolder(name, mode.Perm()|0o700)
}

// chmodFolder sets a folder's permissions. It keeps the set-group-id bit, which folders inherit.
func (d folder) chmodFolder(rel string, perm fs.FileMode) error {
	dir, err := d.descend(rel)
	if err != nil {
		return err
	}
	defer dir.Close()
	info, err := dir.Stat()
	if err != nil || info.Mode().Perm() == perm {
		return err
	}
	return dir.Chmod(info.Mode()&^fs.ModePerm | perm)
}

// restrictFolders takes the owner's access away again where the original folder lacks it.
func (c copier) restrictFolders(index Index) error {
	for i, e := range slices.Backward(index) {
		if mode := e.Original.Mode; mode.IsDir() && mode&0o700 != 0o700 {
			index[i].Copy.Mode = fs.ModeDir | mode.Perm()
			if err := c.to.chmodFolder(e.Path, mode.Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}
