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
func Keep(control, lifeline wire.Conn) error {
	if err := adoptOrphans(); err != nil {
		return err
	}
	// Survive a signal that is sent to every agentflow process, in order to kill the command's
	// processes.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	var family descendants
	resident := inside.Resident{
		Control: control, Attr: &syscall.SysProcAttr{Setsid: true},
		Watch: func(pid int) func() bool {
			family.group.Store(int64(pid))
			return func() bool { return false }
		},
	}
	go func() { _ = resident.Serve() }() // The lifeline says when the caller has gone.
	owner.Serve(lifeline, &family)
	return nil
}

// descendants is an owner.Family: the command's process group, and every descendant of this
// process.
type descendants struct{ group atomic.Int64 }

func (d *descendants) Signal(sig syscall.Signal) (found int, err error) {
	// List before signalling. Where orphans are not adopted, killing a parent hides its children's
	// ancestry.
	running, err := processes()
	if errors.Is(err, fs.ErrPermission) {
		// Inside Seatbelt no process can be listed. The enclosing sandbox kills those that left the
		// group.
		err = nil
	}
	group := int(d.group.Load())
	if group > 0 && unix.Kill(-group, sig) == nil {
		found++
	} else {
		d.group.CompareAndSwap(int64(group), 0) // The group is gone, and its id may be reused.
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
				_ = unix.Kill(p.pid, sig) // It may have exited already.
				found++
			}
		}
		delete(children, parent)
	}
	return found, err
}
