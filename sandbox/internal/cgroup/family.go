package cgroup

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

func procOf(pid int) string { return fmt.Sprint("/proc/", pid) }

// descends reports whether pid is ancestor, or descends from it.
func descends(pid, ancestor int) bool {
	for pid != ancestor && pid > 0 {
		status, _ := read(procOf(pid), "status") // A process that has exited has no parent.
		pid = int(field(status, "PPid:"))
	}
	return pid == ancestor
}

// foreign reports whether pid is a live process other than this one and its descendants.
func foreign(pid int) bool {
	return !descends(pid, os.Getpid()) && (pid == 0 || !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH))
}

// family returns root, followed by its live descendants.
func family(root int) ([]int, error) {
	entries, err := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 0 {
			// A zombie cannot be moved, and has no memory.
			if status, _ := read(procOf(pid), "status"); field(status, "VmSize:") > 0 {
				parent := int(field(status, "PPid:"))
				children[parent] = append(children[parent], pid)
			}
		}
	}
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids, err
}
