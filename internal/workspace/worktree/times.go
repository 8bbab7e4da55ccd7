package worktree

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/parallel"
)

// orderTimes gives the files modification times that a fresh checkout could have given them. make
// compares those times, and a worker's would tell it that a committed output is up to date, or that
// it may rebuild an output which a clone uses as it is.
//
// Git writes files in the order of their paths, so a time never falls from one path to the next. Here
// it also rises before and after each file of the work, which must be newer than any earlier build.
// So the files before the first of the work keep the time of the worktree's checkout, and the rest get new ones.
func (r *resetter) orderTimes(ctx context.Context) error {
	now, err := r.diskTime()
	if err != nil {
		return err
	}
	isWork := func(name string) bool { return r.tip.files[name] != r.tree.base.files[name] }
	type change struct {
		name string
		time int64
	}
	var changes []change
	renewing, afterWork := false, false
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		was, known := r.pristine.stamps[name]
		renewing = renewing || !known || isWork(name)
		if afterWork || isWork(name) {
			now += timeStep
		}
		afterWork = isWork(name)
		if renewing {
			changes = append(changes, change{name, now})
		} else if r.touched[name] {
			changes = append(changes, change{name, was.Modified})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	err = errors.Join(parallel.Map(changes, func(c change) error {
		p, at := filepath.Join(r.top, c.name), unix.NsecToTimespec(c.time)
		return os.NewSyscallError("setting the time of "+p, unix.UtimesNanoAt(unix.AT_FDCWD, p, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW))
	})...)
	if err != nil {
		return err
	}
	return r.renewIndex(ctx, slices.Collect(maps.Keys(r.touched)))
}

// renewIndex makes the worktree's index describe its files again, after names were written anew.
func (f *folder) renewIndex(ctx context.Context, names []string) error {
	// Git takes a file of another size for changed without reading it, unless its entry is new.
	var entries []string
	for _, name := range names {
		if e, own := f.tip.files[name]; own {
			entries = append(entries, e.Mode+" "+e.ID+"\t"+name)
		}
	}
	slices.Sort(entries)
	_, err := f.plain.List(ctx, entries, "update-index", "-z", "--index-info")
	if err != nil {
		return err
	}
	return f.plain.Run(ctx, "update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh")
}

// timeStep is small enough that the times of a large change are not in the future when the checks start.
const timeStep = int64(100 * time.Nanosecond)

// diskTime returns the time that a new file gets, which can lag behind the system's clock.
func (f *folder) diskTime() (int64, error) {
	dir, err := f.tempDir()
	if err != nil {
		return 0, err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return 0, err
	}
	return info.ModTime().UnixNano(), nil
}
