package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// leaf names the version 2 cgroup that the launcher moves into. It is a sibling of the sandboxes'
// cgroups.
const leaf = prefix + "launcher"

// The reasons why a version 2 controller cannot be enabled for a new cgroup.
var (
	ErrNotDelegated = errors.New("that controller is not delegated to it")
	ErrShared       = errors.New("other programs share it")
)

// enableController enables a controller for the children of the version 2 cgroup dir. Only the root
// cgroup may do that while it holds processes, so this process and its descendants first move to
// the leaf cgroup, and stay there. Other processes are never moved.
func enableController(dir, controller string) error {
	has := func(file string) bool {
		text, _ := read(dir, file) // What cannot be read has no controller.
		return slices.Contains(strings.Fields(text), controller)
	}
	switch {
	case has("cgroup.subtree_control"):
		return nil
	case !has("cgroup.controllers"):
		return ErrNotDelegated
	}
	// Move out first. The kernel would enable cpu while dir has processes, but then let none join a
	// child.
	_, err := os.Stat(filepath.Join(dir, "cgroup.type"))
	if isRoot := errors.Is(err, fs.ErrNotExist); !isRoot {
		if err := vacate(dir); err != nil {
			return err
		}
	}
	return write(dir, "cgroup.subtree_control", "+"+controller)
}

// vacate moves every process in dir to the leaf cgroup. It returns ErrShared if another program is
// in dir. It repeats the move, because a process may fork meanwhile.
func vacate(dir string) error {
	return retry(func() (bool, error) {
		pids, err := members(dir)
		if err != nil || len(pids) == 0 {
			return true, err
		}
		if slices.ContainsFunc(pids, foreign) {
			return true, ErrShared
		}
		if err := os.Mkdir(filepath.Join(dir, leaf), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return true, err
		}
		for _, pid := range pids {
			if err := write(dir, leaf+"/cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, syscall.ESRCH) {
				return true, err
			}
		}
		return false, errors.New("its processes could not all be moved")
	})
}
