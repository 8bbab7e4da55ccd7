package inside

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// An Rlimit is a limit that the resident sets on itself, and that its commands inherit.
type Rlimit struct {
	Resource int
	Most     uint64
}

// impose sets the limit. It fails unless the limit reads back and cannot be raised again.
func (l Rlimit) impose() error {
	var now unix.Rlimit
	if err := unix.Getrlimit(l.Resource, &now); err != nil {
		return err
	}
	want := unix.Rlimit{Cur: min(l.Most, now.Cur), Max: min(l.Most, now.Max)}
	if err := errors.Join(unix.Setrlimit(l.Resource, &want), unix.Getrlimit(l.Resource, &now)); err != nil {
		return err
	}
	if now != want {
		return fmt.Errorf("the kernel set %d, and not %d", now.Max, want.Max)
	}
	if unix.Setrlimit(l.Resource, &unix.Rlimit{Cur: want.Cur, Max: want.Max + 1}) == nil {
		return errors.New("a command could raise it again")
	}
	return nil
}
