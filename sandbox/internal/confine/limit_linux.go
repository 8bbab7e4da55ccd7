package confine

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// spareThreads covers every goroutine here that can block in the kernel.
	spareThreads = 3
	// Processes are counted every countBusy while their number changes, and otherwise every
	// countIdle. Frequent wake-ups would be most of what an idle sandbox costs.
	countBusy, countIdle = 50 * time.Millisecond, 250 * time.Millisecond
)

// limitProcesses bounds processes and threads, counted in this user namespace
// alone. It also forbids core dumps, which a host program may be set to collect.
func limitProcesses(limit int) error {
	var current unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &current); err != nil {
		return err
	}
	maximum := min(uint64(limit+OwnThreads), current.Max)
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: maximum, Max: maximum}),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
	)
}

// watchProcesses returns the function for Resident.Watch. The kernel exempts uid 0 from
// RLIMIT_NPROC, so for uid 0 this function counts the processes, and kills all of them once there
// are too many. Counting continues after a command has ended, since its children still have their
// grace period.
func watchProcesses(limit int) func(pid int) (overLimit func() bool) {
	var over atomic.Bool
	begin := sync.OnceFunc(func() {
		// In a container uid 0 may stand for a user whom the kernel does limit.
		reserveThreads()
		if os.Getuid() == 0 {
			go keepCount(limit, &over)
		}
	})
	return func(int) func() bool {
		over.Store(false)
		begin()
		return over.Load
	}
}

func keepCount(limit int, over *atomic.Bool) {
	for pause, last := countBusy, 0; ; {
		time.Sleep(pause)
		count := countTasks(limit)
		pause = countIdle
		if count != last {
			pause, last = countBusy, count
		}
		if count > limit {
			over.Store(true)
			_ = unix.Kill(-1, unix.SIGKILL)
		}
	}
}

// countTasks counts the threads of every process but the init, and stops once it is past limit. If
// it cannot read /proc, it returns a count over the limit.
func countTasks(limit int) (count int) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return limit + 1
	}
	for _, entry := range entries {
		var tasks unix.Stat_t
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 && unix.Stat("/proc/"+entry.Name()+"/task", &tasks) == nil {
			count += int(tasks.Nlink) - 2
			if count > limit {
				break
			}
		}
	}
	return count
}

// reserveThreads makes the Go runtime start some idle threads now. The runtime crashes if it needs
// a new thread after the worker has used up the limit.
func reserveThreads() {
	var held sync.WaitGroup
	held.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		}()
	}
}
