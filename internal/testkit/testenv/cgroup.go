package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// OwnCgroups returns this process's version 1 cgroups for memory and for
// processor time, if it may make others beneath both. There, limits must hold.
// Elsewhere they need a delegation that a test cannot arrange, and may be refused.
func OwnCgroups() (dirs []string) {
	membership, _ := os.ReadFile("/proc/self/cgroup") // macOS has none.
	for _, controller := range []string{"memory", "cpu"} {
		for line := range strings.Lines(string(membership)) {
			f := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if dir := filepath.Join("/sys/fs/cgroup", f[1], f[2]); slices.Contains(strings.Split(f[1], ","), controller) && unix.Access(dir, unix.W_OK) == nil {
				dirs = append(dirs, dir)
			}
		}
	}
	if len(dirs) != 2 {
		return nil
	}
	return dirs
}
