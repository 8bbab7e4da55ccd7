package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// retryTimeout is how long a cgroup may take to become empty.
const retryTimeout = 10 * time.Second

func read(dir, file string) (string, error) {
	data, err := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(data)), err
}

// write writes to an existing file. It creates none, so it fails in a folder that is not a cgroup.
func write(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// field returns the number after key in lines of keys and numbers, or zero.
func field(text, key string) int64 {
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); len(f) > 1 && f[0] == key {
			n, _ := strconv.ParseInt(f[1], 10, 64)
			return n
		}
	}
	return 0
}

// members lists a cgroup's processes. A process in another PID namespace is listed as 0.
func members(dir string) (pids []int, err error) {
	text, err := read(dir, "cgroup.procs")
	for word := range strings.FieldsSeq(text) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids, err
}

// retry calls try until it reports done or retryTimeout has passed, and returns the last error.
func retry(try func() (done bool, err error)) error {
	deadline := time.Now().Add(retryTimeout)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if done, err := try(); done || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// empty kills a cgroup's processes until there are none.
func empty(dir string) error {
	return retry(func() (bool, error) {
		pids, err := members(dir)
		if err != nil || len(pids) == 0 {
			return true, err
		}
		for _, pid := range pids {
			if pid > 0 {
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may have exited already.
			}
		}
		return false, errors.New("processes in " + dir + " survived SIGKILL")
	})
}

// Remove removes the folders of a Group, once their processes have died.
func Remove(dirs []string) (all error) {
	for _, dir := range dirs {
		if !strings.HasPrefix(filepath.Base(dir), prefix) {
			return errors.New(dir + " is not a sandbox's cgroup")
		}
		err := retry(func() (bool, error) {
			err := syscall.Rmdir(dir)
			return !errors.Is(err, syscall.EBUSY), err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			all = errors.Join(all, &fs.PathError{Op: "remove the cgroup", Path: dir, Err: err})
		}
	}
	return all
}
