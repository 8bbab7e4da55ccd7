package warm

import "golang.org/x/sys/unix"

// syncDisk writes out every file system, since macOS has no call for one.
func syncDisk(string) error { return unix.Sync() }
