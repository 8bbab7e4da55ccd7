package workspace

import (
	"time"

	"agentflow/internal/base/fsutil"
)

// Settle waits until any further write is certain to change a file's stamp. A second write of the
// same size, within one tick of the file system's clock, would leave the stamp unchanged. Settle
// returns at once unless a file has just been written.
func (s *Snapshot) Settle() { time.Sleep(s.timeToSettle(time.Now())) }

func (s *Snapshot) timeToSettle(now time.Time) (longest time.Duration) {
	consider := func(stamp fsutil.Stamp) {
		// A time in the future comes from another clock. Waiting one tick is enough for that clock
		// too.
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
	for _, stamps := range []map[string]fsutil.Stamp{s.control, s.hiddenControl} {
		for _, stamp := range stamps {
			consider(stamp)
		}
	}
	return longest
}

// ClockLag is how far a file's timestamps can lag behind the system clock.
const ClockLag = 10 * time.Millisecond

// longestTick is the coarsest resolution of timestamps. FAT counts in steps of two seconds, HFS+
// and ext3 of one second, and exFAT of 10 ms.
const longestTick = 2*time.Second + ClockLag

// tick estimates the resolution of a file system's clock from how round one of its timestamps is,
// and adds ClockLag.
func tick(nanoseconds int64) time.Duration {
	for _, step := range [...]time.Duration{2 * time.Second, time.Second, 10 * time.Millisecond} {
		if time.Duration(nanoseconds)%step == 0 {
			return step + ClockLag
		}
	}
	return ClockLag
}

// SettledAt returns when a further change becomes certain to change this stamp.
func SettledAt(stamp fsutil.Stamp) time.Time {
	return time.Unix(0, stamp.Changed).Add(tick(stamp.Changed))
}
