package main

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// The extended attributes that stand for the user immutable flag, and for an ACL
// that denies deleting.
const (
	immutable  = "user.mac.immutable"
	denyDelete = "user.mac.acl"
)

// flagsForbid returns the error that a file flag or an ACL would cause for op on macOS, or 0. Flags
// and ACLs apply to every process, confined or not.
func flagsForbid(op string, f file) unix.Errno {
	has := func(p, name string) bool {
		_, err := unix.Lgetxattr(p, name, nil)
		return err == nil
	}
	changesFolder := op == "file-write-create" || op == "file-write-unlink"
	switch {
	case !strings.HasPrefix(op, "file-write-"), op == "file-write-xattr":
	case has(f.path, immutable), changesFolder && has(path.Dir(f.path), immutable):
		return unix.EPERM
	case op == "file-write-unlink" && has(f.path, denyDelete):
		return unix.EACCES
	}
	return 0
}
