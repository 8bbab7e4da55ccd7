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
	look   = 4
	modify = 2
	search = 1
)

func permits(file string, info fs.FileInfo, write bool) bool {
	if write {
		return allows(file, info, modify)
	}
	return allows(file, info, look)
}

// allows applies a file's own permissions. On Linux a command has no
// capabilities, so they bind root too, which access(2) would not say.
func allows(file string, info fs.FileInfo, want uint32) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || os.Getuid() != 0 || platform.OS != "linux" {
		return syscall.Access(file, want) == nil
	}
	mode := uint32(info.Mode().Perm())
	groups, _ := os.Getgroups() // Without them, the answer is for one who is in none.
	switch {
	case stat.Uid == 0:
		mode >>= 6
	case slices.Contains(append(groups, os.Getgid()), int(stat.Gid)):
		mode >>= 3
	}
	return mode&want == want
}
