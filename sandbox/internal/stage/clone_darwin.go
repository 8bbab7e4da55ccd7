package stage

import "golang.org/x/sys/unix"

// cloneTree makes a copy-on-write clone, which only APFS can, on one volume.
func cloneTree(from, to string) bool { return unix.Clonefile(from, to, unix.CLONE_NOFOLLOW) == nil }
