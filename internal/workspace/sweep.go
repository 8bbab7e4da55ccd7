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
	"agentflow/internal/git"
)

// A Sweep is what was found in the writable paths after a run.
type Sweep struct {
	// After is the state of the writable paths, without the files in Removed.
	After *Snapshot
	// Removed lists the control files that did not exist before the run, and the new folders that
	// are too deep to be searched for any.
	Removed []string
	// Altered lists the control files that existed before the run and have changed. The worker
	// could not write such a file unless someone outside the sandbox replaced it first. It may
	// therefore hold that person's work, and is left in place.
	Altered []string
}

// ErrDisabled tells Sweep that keep has made a file harmless with Disable, and that it must stay.
var ErrDisabled = errors.New("it was renamed where it is")

// Sweep takes away the control files that have appeared since the snapshot. It calls keep with each
// one, and removes what is left of the file only if keep returns nil. While keep fails with a
// permission error, Sweep unlocks the file and calls keep again. Sweep also removes new sockets and
// pipes, and clears new setuid and setgid bits.
//
// Every process of the worker must have ended. Sweep does not stop at an error: it does all that it
// can, and returns the errors together.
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
	for rel, now := range after.hiddenControl {
		if altered(s.hiddenControl[rel], now) {
			result.Altered = append(result.Altered, rel)
		}
	}
	onRulePath := fsutil.Lineage(slices.Concat(s.boundary.Requested, s.boundary.Write, s.boundary.Protected))
	redirectingLinks := map[string]bool{}
	for _, now := range after.files.without(s.files) {
		switch mode := now.stamp.Mode; {
		case mode.Type() == fs.ModeSymlink && onRulePath[now.rel]:
			// Remove a new link on the way to a write path or a protected path. The next launch
			// would follow it, and grant or protect a different path.
			result.Removed = append(result.Removed, now.rel)
			redirectingLinks[now.rel] = true
		case mode&(fs.ModeSetuid|fs.ModeSetgid) != 0:
			err = errors.Join(err, fsutil.Unlock(s.abs(now.rel), 0, func() error { return os.Chmod(s.abs(now.rel), mode.Perm()) }))
		}
	}
	if len(redirectingLinks) > 0 {
		after.files.delete(func(f file) bool { return redirectingLinks[f.rel] })
	}
	slices.Sort(result.Removed)
	slices.Sort(result.Altered)
	for _, rel := range result.Removed {
		makeReadable(s.abs(rel))
		takeErr := fsutil.UnlockEntry(s.boundary.Root, s.abs(rel), 0o700, func() error { return keep(rel) })
		if takeErr == nil {
			takeErr = s.remove(rel)
		}
		if !errors.Is(takeErr, ErrDisabled) {
			err = errors.Join(err, takeErr)
		}
	}
	known := git.SetOf(s.special)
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

// Forget removes from the snapshot each control file for which known returns false, so that Sweep
// treats it as new. It is for a folder that an earlier run left unswept.
func (s *Snapshot) Forget(known func(rel string) bool) {
	maps.DeleteFunc(s.control, func(rel string, _ fsutil.Stamp) bool { return !known(rel) })
}

// makeReadable makes a control file or folder readable, so that it can be copied. It changes p
// itself only if p is unreadable. A change updates p's ctime, and if the launcher then died,
// recovery would mistake that for a person's edit and leave p in place.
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

// remove deletes rel, even if the worker has made one of its parent folders inaccessible.
func (s *Snapshot) remove(rel string) error {
	return fsutil.UnlockEntry(s.boundary.Root, s.abs(rel), 0o700, func() error { return fsutil.RemoveAll(s.abs(rel)) })
}

// clearLocks removes the file flags and the ACL of each file and folder that has changed since
// before. Setting a flag or an ACL itself counts as a change.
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
