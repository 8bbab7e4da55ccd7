package confine

import (
	"cmp"
	"errors"
	"math"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/owner"
	"agentflow/sandbox/internal/wire"
)

var errNotFirst = errors.New("not the first process of a new PID namespace")

// Main runs the sandbox's init. When it returns and the process exits, the kernel kills everything
// in the PID namespace.
//
// Main keeps open the lock files that come with the set-up. If the launcher dies, Main calls
// orphaned for each lock once the sandbox's processes are gone.
func Main(control, lifeline wire.Conn, orphaned func(lock int)) error {
	// Outside new namespaces, the mounts and kill(-1) would hit the host.
	if os.Getpid() != 1 {
		return errNotFirst
	}
	runtime.LockOSThread()
	// Build the part that every sandbox has while the launcher is still planning.
	root, rootErr := startRoot()
	score, scoreErr := openOwnOOMScore()
	err := cmp.Or(rootErr, scoreErr)
	var setup Setup
	locks, receiveErr := control.ReceiveFiles(&setup)
	if receiveErr != nil {
		return receiveErr
	}
	var opened sockets
	if err == nil {
		opened, err = apply(root, setup)
	}
	if sendErr := answer(control, setup, opened, err); sendErr != nil || err != nil {
		return sendErr
	}
	go func() {
		if owner.Serve(lifeline, namespace{}) {
			for _, lock := range locks {
				orphaned(lock)
			}
		}
		os.Exit(0)
	}()
	resident := inside.Resident{
		Control:  control,
		Attr:     &syscall.SysProcAttr{Setsid: true},
		Watch:    watchProcesses(setup.Processes),
		Announce: announceWrites,
		Around:   score.raisedFor,
	}
	// Serve returns only when the launcher has gone, which also closes the lifeline.
	_ = resident.Serve()
	// Kill first. At exit, the kernel would release this process's locks before killing the others.
	killAll()
	time.Sleep(time.Second) // The owner exits well before.
	return nil
}

// answer tells the launcher how the set-up ended, and hands it the sockets.
func answer(control wire.Conn, setup Setup, opened sockets, err error) error {
	failure, _ := errors.AsType[Failure](err)
	if sendErr := control.Send(failure); sendErr != nil || err != nil {
		return sendErr
	}
	for i, l := range opened.listeners {
		if err := errors.Join(control.Send(setup.Ports[i], l), l.Close()); err != nil {
			return err
		}
	}
	if !setup.Gateway {
		return nil
	}
	err = control.Send(len(opened.gateway), opened.gateway...)
	for _, f := range opened.gateway {
		err = errors.Join(err, f.Close())
	}
	return err
}

// apply builds the root and the network, and then restricts this process.
func apply(root *builder, setup Setup) (sockets, error) {
	var opened sockets
	networked := make(chan error, 1)
	// Set up the network in parallel. The launcher is waiting, so a processor is free.
	go func() {
		var err error
		opened, err = network(setup)
		networked <- err
		reserveThreads()
	}()
	if err := cmp.Or(root.finish(setup.Steps), <-networked); err != nil {
		return sockets{}, err
	}
	return opened, restrict(setup)
}

func closeOnExec() error { return unix.CloseRange(3, math.MaxInt32, unix.CLOSE_RANGE_CLOEXEC) }

// restrict applies Landlock, the process limit and seccomp, and drops every privilege.
func restrict(setup Setup) error {
	// gVisor has no Landlock, and reaches the host's files only through the mounts.
	if err := restrictFiles(setup.Steps); err != nil && (!setup.GVisor || !errors.Is(err, unix.ENOSYS)) {
		return Failed(StageLandlock, err)
	}
	// Commands must not get the descriptors that the launcher inherited from its parent.
	if err := errors.Join(closeOnExec(), limitProcesses(setup.Processes), dropPrivileges()); err != nil {
		return Failed(StagePrivileges, err)
	}
	return Failed(StageSeccomp, filterSystemCalls())
}

// namespace is an owner.Family: every other process in this PID namespace.
type namespace struct{}

func (namespace) Signal(sig syscall.Signal) (int, error) {
	err := unix.Kill(-1, sig)
	if errors.Is(err, unix.ESRCH) {
		return 0, nil
	}
	return 1, err
}
