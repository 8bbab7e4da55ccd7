//go:build linux && standin

package fsutil

import "golang.org/x/sys/unix"

// The Seatbelt stand-in keeps a file's flag and ACL in extended attributes.

func clearFlags(p string) bool { return unix.Lremovexattr(p, "user.mac.immutable") == nil }

func clearACL(p string) bool { return unix.Lremovexattr(p, "user.mac.acl") == nil }
