package workspace

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/platform"
)

// A Sweep is what was found in the writable paths after a run.
type Sweep struct {
	// After is the state once everything in Removed has gone.
	After *Snapshot
	// Removed lists control files that were not there before.
	Removed []string
	// Altered lists control files that were there before and have changed. They
	// were read-only to the worker, unless someone outside replaced them first,
	// so they may hold that person's work and are left in place.
	Altered []string
}

// Sweep removes the control files that have appeared since the snapshot, each
// after keep has been called with it. It also removes sockets and pipes, and
// clears new set-id bits. No process of the worker may be alive. After an error
// it has still done all that it could.
func (s *Snapshot) Sweep(keep func(rel string) error) (Sweep, error) {
	after, err := s.boundary.snapshot(s.files)
	if touched, touchErr := s.touchMapped(after); touched {
		after, err = s.boundary.snapshot(s.files)
		err = errors.Join(err, touchErr)
	}
	result := Sweep{After: after}
	for rel, now := range after.control {
		if then, existed := s.control[rel]; !existed {
			result.Removed = append(result.Removed, rel)
		} else if altered(then, now) {
			result.Altered = append(result.Altered, rel)
		}
	}
	for rel, now := range after.covered {
		if altered(s.covered[rel], now) {
			result.Altered = append(result.Altered, rel)
		}
	}
	steering := fsutil.Lineage(slices.Concat(s.boundary.Requested, s.boundary.Write, s.boundary.Protected))
	misleading := map[string]bool{}
	for _, now := range after.files.without(s.files) {
		switch mode := now.stamp.Mode; {
		case mode.Type() == fs.ModeSymlink && steering[now.rel]:
			// The next launch would follow it, and grant or protect another path.
			result.Removed, misleading[now.rel] = append(result.Removed, now.rel), true
		case mode&(fs.ModeSetuid|fs.ModeSetgid) != 0:
			err = errors.Join(err, fsutil.Unlock(s.abs(now.rel), 0, func() error { return os.Chmod(s.abs(now.rel), mode.Perm()) }))
		}
	}
	if len(misleading) > 0 {
		after.files.delete(func(f file) bool { return misleading[f.rel] })
	}
	slices.Sort(result.Removed)
	slices.Sort(result.Altered)
	for _, rel := range result.Removed {
		makeReadable(s.abs(rel))
		// It goes even if no copy could be kept: a host program might run it.
		err = errors.Join(err, keep(rel), s.remove(rel))
	}
	known := set(s.special)
	for _, rel := range after.special {
		if !known[rel] {
			err = errors.Join(err, s.remove(rel))
		}
	}
	if s.boundary.InWorktree && platform.OS == "darwin" {
		after.clearLocks(s)
	}
	return result, err
}

// Forget drops the control files that known does not vouch for, so that Sweep
// takes them for new. It serves a folder that an earlier run left unswept.
func (s *Snapshot) Forget(known func(rel string) bool) {
	maps.DeleteFunc(s.control, func(rel string, _ fsutil.Stamp) bool { return !known(rel) })
}

// makeReadable lets a copy be kept of a control file or folder. It changes p
// itself only if it must: should the launcher die now, recovery would take a
// later change time for a person's edit, and leave p in place.
func makeReadable(p string) {
	info, err := os.Lstat(p)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return
	}
	var listing []dirent
	_ = fsutil.Unlock(p, 0o500, func() (err error) { // The copy's record says what could not be read.
		if info.IsDir() {
			listing, err = list(p, ".")
			return err
		}
		f, _, err := fsutil.OpenRegular(os.OpenFile, p)
		if err != nil {
			return err
		}
		return f.Close()
	})
	for _, d := range listing {
		fsutil.UnlockAll(filepath.Join(p, d.name))
	}
}

// remove also gets past a parent that the worker has locked.
func (s *Snapshot) remove(rel string) error {
	return fsutil.UnlockEntry(s.boundary.Root, s.abs(rel), 0o700, func() error { return fsutil.RemoveAll(s.abs(rel)) })
}

// clearLocks removes the flags and the ACL of each file and folder that has
// changed since before. Setting either is such a change.
func (s *Snapshot) clearLocks(before *Snapshot) {
	unchanged := make(map[file]bool, len(before.folders))
	for _, folder := range before.folders {
		unchanged[folder] = true
	}
	for _, f := range slices.Concat(s.folders, s.files.without(before.files)) {
		if !unchanged[f] {
			fsutil.ClearLocks(s.abs(f.rel))
		}
	}
}
