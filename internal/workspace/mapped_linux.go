package workspace

import "golang.org/x/sys/unix"

func inMemory(p string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(p, &disk) == nil && (disk.Type == unix.TMPFS_MAGIC || disk.Type == unix.RAMFS_MAGIC)
}
