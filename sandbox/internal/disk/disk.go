// Package disk tells when a run must stop so that no disk fills up.
//
// It samples free space, so it cannot tell who used it, and a fast writer can fill a small disk
// between two samples. A reserve file covers that case: removing it leaves room to record the run.
package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A run must leave keepBytes and keepFiles free, or half of what was free at its start if that
	// is less.
	keepBytes = 1 << 30
	keepFiles = 20_000
	// A run that has used no more than this is never stopped, unless the disk is full.
	littleBytes = 1 << 20
	littleFiles = 200

	// The pause between two samples is the time that a writer at these rates needs to reach the floor.
	bytesPerSecond = 4 << 30
	filesPerSecond = 200_000
	minPause       = 20 * time.Millisecond
	maxPause       = time.Second

	// The reserve is made at once if its disk has less than reserveBelow free. It takes reserveBytes,
	// or an eighth of the free space if that is less.
	reserveBelow = 4 << 30
	reserveBytes = 4 << 20
)

// Space is an amount of bytes and of inodes.
type Space struct{ Bytes, Files int64 }

// A Low is a disk that has too little space left.
type Low struct {
	// Folder is a writable folder on the disk.
	Folder string
	// Start is what was free when the monitor was made, and Now what is free now.
	Start, Now Space
	floor      Space
}

func (l *Low) String() string {
	if l.Now.Bytes >= l.floor.Bytes {
		return fmt.Sprintf("it had room for %d more files at the start, and then for %d", l.Start.Files, l.Now.Files)
	}
	return fmt.Sprintf("it had %.1f MiB free at the start, and then %.1f MiB", float64(l.Start.Bytes)/(1<<20), float64(l.Now.Bytes)/(1<<20))
}

// A Monitor watches the disks of one sandbox.
type Monitor struct {
	disks    []Low
	reserve  string
	reserved bool
}

// NewMonitor measures the disks that hold paths. The monitor may create the file reserve, which the
// caller removes.
func NewMonitor(paths []string, reserve string) *Monitor {
	m := &Monitor{reserve: reserve}
	if now, _ := free(filepath.Dir(reserve)); now.Bytes < reserveBelow {
		m.Reserve()
	}
	seen := map[uint64]bool{}
	for _, p := range paths {
		var info unix.Stat_t
		// A command can remove a granted file, but not the folder above it.
		for (unix.Stat(p, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFDIR) && p != filepath.Dir(p) {
			p = filepath.Dir(p)
		}
		device := uint64(info.Dev) //nolint:unconvert,nolintlint // It has 32 bits on macOS.
		if seen[device] {
			continue
		}
		seen[device] = true
		start, _ := free(p)
		m.disks = append(m.disks, Low{Folder: p, Start: start, floor: floor(start)})
	}
	return m
}

// floor returns the free space below which a run stops, given what was free at its start.
func floor(start Space) Space {
	lowest := func(start, keep, little int64) int64 { return min(start, max(1, min(keep, start/2, start-little))) }
	return Space{lowest(start.Bytes, keepBytes, littleBytes), lowest(start.Files, keepFiles, littleFiles)}
}

// Check returns a disk that is too full, and then removes the reserve. Otherwise it returns how long
// the next check can wait.
func (m *Monitor) Check() (low *Low, next time.Duration) {
	next = maxPause
	for _, d := range m.disks {
		var known bool
		if d.Now, known = free(d.Folder); !known {
			continue
		}
		if d.Now.Bytes < d.floor.Bytes || d.Now.Files < d.floor.Files {
			_ = os.Remove(m.reserve) // There may be none.
			return &d, 0
		}
		seconds := min(float64(d.Now.Bytes-d.floor.Bytes)/bytesPerSecond, float64(d.Now.Files-d.floor.Files)/filesPerSecond, maxPause.Seconds())
		next = min(next, time.Duration(seconds*float64(time.Second)))
	}
	return nil, max(next, minPause)
}

// Reserve makes the reserve, once. A reserve that is short or missing still leaves the floor.
func (m *Monitor) Reserve() {
	if m.reserved {
		return
	}
	m.reserved = true
	now, _ := free(filepath.Dir(m.reserve))
	if f, err := os.Create(m.reserve); err == nil {
		_ = allocate(f, min(reserveBytes, now.Bytes/8))
		_ = f.Close()
	}
}

// free returns the space that a user other than root can still take. Where the file system has no
// fixed size or number of inodes, that amount is unlimited.
func free(folder string) (s Space, known bool) {
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil {
		return s, false
	}
	const unlimited = 1 << 60
	s = Space{unlimited, unlimited}
	if disk.Blocks > 0 {
		s.Bytes = int64(min(float64(disk.Bavail)*float64(blockSize(&disk)), unlimited))
	}
	if disk.Files > 0 {
		s.Files = int64(min(disk.Ffree, unlimited))
	}
	return s, true
}
