package reach

import (
	"io/fs"
	"os"
	"slices"
	"syscall"

	"agentflow/internal/base/platform"
)

// The permission bits, as access(2) takes them.
const (
	permRead   = 4
	permWrite  = 2
	permSearch = 1
)

func permits(file string, info fs.FileInfo, write bool) bool {
	if write {
		return allows(file, info, permWrite)
	}
	return allows(file, info, permRead)
}

// allows reports whether a file's permission bits grant want. On Linux a command has no
// capabilities, so the bits apply to root too, whereas access(2) would allow root everything.
func allows(file string, info fs.FileInfo, want uint32) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || os.Getuid() != 0 || platform.OS != "linux" {
		return syscall.Access(file, want) == nil
	}
	mode := uint32(info.Mode().Perm())
	groups, _ := os.Getgroups() // On an error, assume no supplementary groups.
	switch {
	case stat.Uid == 0:
		mode >>= 6
	case slices.Contains(append(groups, os.Getgid()), int(stat.Gid)):
		mode >>= 3
	}
	return mode&want == want
}
