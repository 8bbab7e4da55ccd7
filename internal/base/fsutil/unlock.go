package fsutil

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A worker owns the files that it writes, so it can lock the launcher out of them. It can use a
// folder's mode or, on macOS, an immutable or append-only flag or an ACL. The functions in this
// file undo that. They follow no link. Except for RemoveAll, they need paths whose parents are not
// links.

// Unlock calls try. While try fails with a permission error, Unlock removes one more obstacle from
// p and calls try again. It first clears p's flags, then adds the mode bits if p is a folder, and
// last clears p's ACL. It stops as soon as try is no longer denied.
func Unlock(p string, mode fs.FileMode, try func() error) error {
	err := try()
	if denied(err) && clearFlags(p) {
		err = try()
	}
	if denied(err) && addMode(p, mode) {
		err = try()
	}
	if denied(err) && clearACL(p) {
		addMode(p, mode) // The ACL may have kept the mode from being read.
		err = try()
	}
	return err
}

// UnlockEntry is like Unlock, for an action that p's parent folder can also forbid, such as
// removing or replacing p. It changes nothing above top.
func UnlockEntry(top, p string, mode fs.FileMode, try func() error) error {
	if err := try(); !denied(err) || !Reach(top, p, mode) {
		return err
	}
	return unlockWithParent(top, p, mode, mode, try)
}

func unlockWithParent(top, p string, mode, parentMode fs.FileMode, try func() error) error {
	own := func() error { return Unlock(p, mode, try) }
	if p == top {
		return own()
	}
	return Unlock(filepath.Dir(p), parentMode, own)
}

// Reach unlocks the folders from top down to p, as far as is needed to look p up. It reports false
// if a parent of p is not a folder, such as a link.
func Reach(top, p string, mode fs.FileMode) bool {
	rel, inside := Rel(top, p)
	if !inside {
		return false
	}
	at := top
	for name := range strings.SplitSeq("./"+rel, "/") {
		at = filepath.Join(at, name)
		var info fs.FileInfo
		err := unlockWithParent(top, at, 0, mode, func() (err error) {
			info, err = os.Lstat(at)
			return err
		})
		if at != p && (err != nil || !info.IsDir()) {
			return false
		}
	}
	return true
}

// ClearLocks removes p's immutable and append-only flags and its ACL, whether or
// not they are in the way. It does nothing on Linux.
func ClearLocks(p string) {
	clearFlags(p)
	clearACL(p)
}

// UnlockAll applies ClearLocks to p and everything beneath it, and gives the owner full access to
// each folder. Use it only on trees that hold none of the user's files.
func UnlockAll(p string) { unlockTree(p, func(dir string) string { return dir }) }

// unlockTree implements UnlockAll. Before it enters a folder it calls move, which may rename the
// folder and returns its path.
func unlockTree(p string, move func(dir string) string) {
	ClearLocks(p)
	if info, err := os.Lstat(p); err != nil || !info.IsDir() {
		return
	}
	addMode(p, 0o700)
	p = move(p)
	listing, _ := os.ReadDir(p) // The caller's next step meets the same error.
	for _, d := range listing {
		unlockTree(filepath.Join(p, d.Name()), move)
	}
}

// longestFolderPath leaves room for one more name within macOS's 1,024 bytes.
const longestFolderPath = 700

// RemoveAll is os.RemoveAll for trees that a worker may have locked.
func RemoveAll(p string) error {
	err := os.RemoveAll(p)
	if err == nil {
		return nil
	}
	parent, parentErr := Real(filepath.Dir(p))
	if parentErr != nil {
		return err
	}
	top := filepath.Join(parent, filepath.Base(p))
	// Unlocking uses full paths, so a folder whose path is too long is first moved to the top.
	unlockTree(top, func(dir string) string {
		nearer := filepath.Join(top, rand.Text())
		if len(dir) > max(longestFolderPath, len(nearer)) && os.Rename(dir, nearer) == nil {
			return nearer
		}
		return dir
	})
	return os.RemoveAll(p)
}

func denied(err error) bool { return errors.Is(err, fs.ErrPermission) }

// addMode adds bits to the mode of the folder p, and reports whether that changed the mode.
func addMode(p string, bits fs.FileMode) bool {
	info, err := os.Lstat(p)
	return err == nil && info.IsDir() && info.Mode()&bits != bits && os.Chmod(p, info.Mode()|bits) == nil
}
