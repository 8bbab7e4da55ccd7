package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// OwnCgroups returns the folders of this process's version 1 memory and cpu cgroups, if the
// process may create cgroups in both. Otherwise it returns nil.
//
// With these cgroups, the sandbox must enforce its limits. Without them, limits need a cgroup
// delegation that a test cannot arrange, so the sandbox may refuse them.
func OwnCgroups() (dirs []string) {
	membership, _ := os.ReadFile("/proc/self/cgroup") // macOS has none.
	for _, controller := range []string{"memory", "cpu"} {
		for line := range strings.Lines(string(membership)) {
			f := strings.SplitN(strings.TrimSpace(line), ":", 3)
			dir := filepath.Join("/sys/fs/cgroup", f[1], f[2])
			if slices.Contains(strings.Split(f[1], ","), controller) && unix.Access(dir, unix.W_OK) == nil {
				dirs = append(dirs, dir)
			}
		}
	}
	if len(dirs) != 2 {
		return nil
	}
	return dirs
}
