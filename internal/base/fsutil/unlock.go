package fsutil

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A worker owns the files that it writes, so it can lock the launcher out of
// them: with a folder's mode or, on macOS, with an immutable or append-only flag
// or an ACL. The functions here undo that. They follow no link, and all but
// RemoveAll need paths that have no link among their parents.

// Unlock calls try. For as long as try is denied, it removes one more obstacle
// from p and calls try again: first p's flags, then the lack of these mode bits
// if p is a folder, and last p's ACL. So whatever is not in the way stays.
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

// UnlockEntry is Unlock for an action that the folder above p can forbid too,
// such as removing or replacing p. It changes nothing above top.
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

// Reach unlocks whatever, from the folder top down, keeps p from being looked
// up. It reports false if anything but a folder is on the way, such as a link.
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

// UnlockAll applies ClearLocks to p and all beneath it, and gives the owner full
// access to each folder. It is for trees that hold nothing of the user's.
func UnlockAll(p string) { unlockTree(p, func(dir string) string { return dir }) }

// unlockTree lets move rename each folder before the folder is entered.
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
	// Unlocking goes by path, so a folder that lies too deep is moved to the top.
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

// addMode reports whether p is a folder that lacked some of the bits, and now has them.
func addMode(p string, bits fs.FileMode) bool {
	info, err := os.Lstat(p)
	return err == nil && info.IsDir() && info.Mode()&bits != bits && os.Chmod(p, info.Mode()|bits) == nil
}
