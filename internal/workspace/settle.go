package workspace

import (
	"time"

	"agentflow/internal/base/fsutil"
)

// Settle returns once any write is sure to change a file's stamp. Within one
// tick of a disk's clock, a second write of the same size leaves it as it was.
// It waits only if a file has just been written.
func (s *Snapshot) Settle() { time.Sleep(s.unsettled(time.Now())) }

func (s *Snapshot) unsettled(now time.Time) (longest time.Duration) {
	consider := func(stamp fsutil.Stamp) {
		// A time in the future comes from another clock, which also needs only one tick.
		age := time.Duration(max(0, now.UnixNano()-stamp.Changed))
		if !stamp.Mode.IsDir() && age < longestTick {
			longest = max(longest, tick(stamp.Changed)-age)
		}
	}
	for _, files := range s.files {
		for _, f := range files {
			consider(f.stamp)
		}
	}
	for _, stamps := range []map[string]fsutil.Stamp{s.control, s.covered} {
		for _, stamp := range stamps {
			consider(stamp)
		}
	}
	return longest
}

// ClockLag is how far the times of files can be behind the clock.
const ClockLag = 10 * time.Millisecond

// FAT counts in steps of two seconds, HFS+ and ext3 of one, and exFAT of 10 ms.
const longestTick = 2*time.Second + ClockLag

// tick judges a disk's clock by how round one of its times is.
func tick(nanoseconds int64) time.Duration {
	for _, step := range [...]time.Duration{2 * time.Second, time.Second, 10 * time.Millisecond} {
		if time.Duration(nanoseconds)%step == 0 {
			return step + ClockLag
		}
	}
	return ClockLag
}
