package publish

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
)

// A Change is one path that differs between the copy as it was made, and as it is now.
type Change struct {
	Path          string
	Before, After Version
}

// removes reports whether what was there must go before anything else can take its name.
func (c Change) removes() bool {
	return c.Before.Exists() && (!c.After.Exists() || c.Before.Mode.IsDir() != c.After.Mode.IsDir())
}

// A comparer finds the changes in a copy.
type comparer struct {
	skip func(rel string) bool
	// unseen holds the entries of the index that the walk has not met yet.
	unseen  map[string]Entry
	changes []Change
}

// findChanges returns the changes, with each folder before what it holds.
func (j Job) findChanges(top folder) ([]Change, error) {
	c := comparer{skip: j.Skip, unseen: make(map[string]Entry, len(j.Index))}
	for _, e := range j.Index {
		c.unseen[e.Path] = e
	}
	for _, rel := range j.Paths {
		if err := c.visitPath(top, rel); err != nil {
			return nil, err
		}
	}
	for _, rel := range slices.Collect(maps.Keys(c.unseen)) {
		if !c.skippedAbove(rel) {
			c.changes = append(c.changes, Change{Path: rel, Before: c.unseen[rel].Original})
		}
	}
	slices.SortFunc(c.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return c.changes, nil
}

// skippedAbove reports whether rel or a folder above it is skipped.
func (c *comparer) skippedAbove(rel string) bool {
	for ; rel != "."; rel = path.Dir(rel) {
		if c.skip(rel) {
			return true
		}
	}
	return false
}

func (c *comparer) visitPath(top folder, rel string) error {
	if rel == "." {
		return c.visitEntries(top, ".")
	}
	parent, err := top.descend(path.Dir(rel))
	if notAFolder(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.Close()
	return c.visit(parent, rel)
}

func (c *comparer) visitEntries(parent folder, rel string) error {
	dir, err := parent.descend(path.Base(rel))
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if err := c.visit(dir, path.Join(rel, name)); err != nil {
			return err
		}
	}
	return err
}

func (c *comparer) visit(parent folder, rel string) error {
	if c.skip(rel) {
		return nil
	}
	name, was := path.Base(rel), c.unseen[rel]
	stamp, err := parent.stamp(name)
	now := Version{Stamp: stamp}
	if err != nil || !now.Exists() || now.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return err
	}
	delete(c.unseen, rel)
	switch {
	case now.Mode.IsDir():
		return c.visitFolder(parent, Change{rel, was.Original, now})
	case untouched(was.Copy, stamp):
		return nil
	}
	err = parent.whileReadable(name, now, func() (err error) {
		now, err = parent.version(name)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", rel, err)
	}
	now.Mode = stamp.Mode & (fs.ModeType | fs.ModePerm)
	if !now.sameContent(was.Original) {
		c.changes = append(c.changes, Change{rel, was.Original, now})
	}
	return nil
}

// untouched reports whether nobody has written to a copy. A power cut can shorten it all the same.
func untouched(made, now fsutil.Stamp) bool {
	now.Size = max(now.Size, made.Size)
	return now == made
}

// visitFolder counts a folder as changed if it is new or has other permissions. The owner's
// permissions do not count, since a folder is always published with all of those.
func (c *comparer) visitFolder(parent folder, change Change) error {
	before, mode := change.Before.Mode, change.After.Mode
	if mode&0o500 != 0o500 {
		if err := unix.Fchmodat(parent.fd(), path.Base(change.Path), uint32(mode.Perm()|0o500), 0); err != nil {
			return err
		}
		mode |= 0o500
	}
	if gained := mode &^ before & 0o200; !before.IsDir() || before&0o077 != mode&0o077 || gained != 0 {
		change.After.Mode = fs.ModeDir | mode.Perm() | 0o700
		c.changes = append(c.changes, change)
	}
	return c.visitEntries(parent, change.Path)
}

// whileReadable calls read. If the permissions of the copy's file forbid reading, it lifts them for that call.
func (d folder) whileReadable(name string, v Version, read func() error) error {
	if !v.Mode.IsRegular() || v.Mode&0o400 != 0 {
		return read()
	}
	chmod := func(perm fs.FileMode) error { return unix.Fchmodat(d.fd(), name, uint32(perm), 0) }
	if err := chmod(v.Mode.Perm() | 0o400); err != nil {
		return err
	}
	return errors.Join(read(), chmod(v.Mode.Perm()))
}
