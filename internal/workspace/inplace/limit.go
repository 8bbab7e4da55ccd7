package inplace

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// A BackupLimit is the maximum that is copied of one run's write paths. Files that Git holds do not
// count.
type BackupLimit struct {
	Files int
	Bytes int64
}

// DefaultLimit is the limit of every launch.
var DefaultLimit = BackupLimit{Files: 200_000, Bytes: 2 << 30}

func (b BackupLimit) String() string { return fmt.Sprintf("%d files and %d MiB", b.Files, b.Bytes>>20) }

func (b BackupLimit) plus(file fsutil.Stamp) BackupLimit {
	return BackupLimit{b.Files + 1, b.Bytes + file.Size}
}

func (b BackupLimit) within(limit BackupLimit) bool {
	return b.Files <= limit.Files && b.Bytes <= limit.Bytes
}

// choose returns the missing files that are to be copied. If not all fit, the project's own files
// come before its dependencies, and small files before large ones. New copies take at most half of
// the disk's free space.
func (s *store) choose(write []string, g gap, limit BackupLimit) (chosen []*entry) {
	total := g.stored
	for i := range g.missing {
		if e := &g.missing[i]; e.source == nowhere && e.stamp.Mode.IsRegular() {
			chosen, total = append(chosen, e), total.plus(e.stamp)
		}
	}
	room := limit.Bytes
	var disk unix.Statfs_t
	if unix.Statfs(s.dir, &disk) == nil && disk.Blocks > 0 {
		room = int64(disk.Bavail * uint64(disk.Bsize) / 2)
	}
	if total.within(limit) && total.Bytes-g.stored.Bytes <= room {
		return chosen
	}
	// The stored files compete too, or else old dependencies would crowd out a new source file.
	type candidate struct {
		size int64
		// missing is nil for a stored file.
		missing *entry
	}
	var groups [2][]candidate
	add := func(e, missing *entry) {
		group := min(len(workspace.InDependencies(e.rel)), 1)
		groups[group] = append(groups[group], candidate{e.stamp.Size, missing})
	}
	for c := s.index.first(); c.valid; c.next() {
		if c.source == inStore && !g.stale[c.number] && fsutil.WithinAny(write, c.rel) {
			add(&c.entry, nil)
		}
	}
	for _, e := range chosen {
		add(e, e)
	}
	chosen, total = nil, BackupLimit{}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b candidate) int { return cmp.Compare(a.size, b.size) })
		for _, c := range group {
			more := total.plus(fsutil.Stamp{Size: c.size})
			if !more.within(limit) || c.missing != nil && c.size > room {
				continue
			}
			total = more
			if c.missing != nil {
				chosen, room = append(chosen, c.missing), room-c.size
			}
		}
	}
	return chosen
}
