package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/owner"
	"agentflow/sandbox/internal/wire"
)

// Keep runs commands unconfined, and owns their processes until the lifeline closes.
func Keep(gate, lifeline wire.Conn) error {
	if err := adoptOrphans(); err != nil {
		return err
	}
	// A signal for every agentflow must leave this one to end the rest.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	var family descendants
	resident := inside.Resident{
		Gate: gate, Attr: &syscall.SysProcAttr{Setsid: true},
		Watch: func(pid int) func() bool {
			family.group.Store(int64(pid))
			return func() bool { return false }
		},
	}
	go func() { _ = resident.Serve() }() // The lifeline says when the caller has gone.
	owner.Serve(lifeline, &family)
	return nil
}

// descendants are the command's process group and all below this process.
type descendants struct{ group atomic.Int64 }

func (d *descendants) Signal(sig syscall.Signal) (found int, err error) {
	// Listing comes first: where orphans are not adopted, the signal cuts the line of descent.
	running, err := processes()
	if errors.Is(err, fs.ErrPermission) {
		err = nil // Seatbelt shows no processes, and ends those that left the group itself.
	}
	group := int(d.group.Load())
	if group > 0 && unix.Kill(-group, sig) == nil {
		found++
	} else {
		d.group.CompareAndSwap(int64(group), 0) // Its id may be given to a stranger.
		group = 0
	}
	children := map[int][]process{}
	for _, p := range running {
		children[p.parent] = append(children[p.parent], p)
	}
	for queue := []process{{pid: os.Getpid()}}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0].pid
		for _, p := range children[parent] {
			queue = append(queue, p)
			if p.group != group {
				_ = unix.Kill(p.pid, sig) // One that has just gone needs no signal.
				found++
			}
		}
		delete(children, parent)
	}
	return found, err
}
