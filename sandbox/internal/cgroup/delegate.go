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

// leaf is where the launcher lives, beside its sandboxes, under version 2.
const leaf = prefix + "launcher"

// Why version 2 gives a controller to no new cgroup.
var (
	ErrNotDelegated = errors.New("that controller is not delegated to it")
	ErrShared       = errors.New("other programs share it")
)

// handDown gives a controller to the children of a version 2 cgroup. Only the
// root may do that while it holds processes, so this process and its
// descendants move to a leaf, where they stay. Nobody else's is ever moved.
func handDown(dir, controller string) error {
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
	// The kernel would accept cpu beside processes, and then admit none to a child.
	_, err := os.Stat(filepath.Join(dir, "cgroup.type"))
	if isRoot := errors.Is(err, fs.ErrNotExist); !isRoot {
		if err := vacate(dir); err != nil {
			return err
		}
	}
	return write(dir, "cgroup.subtree_control", "+"+controller)
}

// vacate repeats, because a process may fork while its parent is being moved.
func vacate(dir string) error {
	return persist(func() (bool, error) {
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
