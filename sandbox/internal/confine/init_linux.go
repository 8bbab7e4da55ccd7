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

// Main runs the sandbox's init. When it returns and the process exits, the
// kernel kills everything in the PID namespace. It holds the locks that come
// with the set-up, and calls orphaned on them once the processes of a launcher
// that died are gone.
func Main(gate, lifeline wire.Conn, orphaned func(lock int)) error {
	// Both the mounts and kill(-1) would be a disaster anywhere else.
	if os.Getpid() != 1 {
		return errNotFirst
	}
	runtime.LockOSThread()
	go wire.Learn(Setup{}, Failure{}, inside.Request{}, inside.Reply{}, owner.Order{}, owner.Result{})
	// What every sandbox has is made while the launcher is still planning.
	root, err := startRoot()
	var setup Setup
	locks, receiveErr := gate.ReceiveFiles(&setup)
	if receiveErr != nil {
		return receiveErr
	}
	var listeners []*os.File
	if err == nil {
		listeners, err = apply(root, setup)
	}
	if sendErr := answer(gate, setup, listeners, err); sendErr != nil || err != nil {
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
		Gate:  gate,
		Attr:  &syscall.SysProcAttr{Setsid: true},
		Watch: watchProcesses(setup.Processes),
	}
	// Serve ends only when the launcher has gone, and the lifeline says so too.
	_ = resident.Serve()
	// At exit the kernel would release this process's locks first, and only then kill.
	killAll()
	time.Sleep(time.Second) // The owner exits well before.
	return nil
}

// answer tells the launcher how the set-up ended, and hands it the listeners.
func answer(gate wire.Conn, setup Setup, listeners []*os.File, err error) error {
	failure, _ := errors.AsType[Failure](err)
	if sendErr := gate.Send(failure); sendErr != nil || err != nil {
		return sendErr
	}
	for i, l := range listeners {
		if err := errors.Join(gate.Send(setup.Ports[i], l), l.Close()); err != nil {
			return err
		}
	}
	return nil
}

func apply(root *builder, setup Setup) ([]*os.File, error) {
	var listeners []*os.File
	networked := make(chan error, 1)
	// The launcher is waiting, so its processor is free.
	go func() {
		var err error
		listeners, err = network(setup.Ports)
		networked <- err
		reserveThreads()
	}()
	if err := cmp.Or(root.finish(setup.Steps), <-networked); err != nil {
		return nil, err
	}
	return listeners, restrict(setup)
}

func network(ports []int) ([]*os.File, error) {
	if err := raiseLoopback(); err != nil {
		return nil, Failed(StageNetwork, err)
	}
	listeners, err := listen(ports)
	return listeners, Failed(StageNetwork, err)
}

func closeOnExec() error { return unix.CloseRange(3, math.MaxInt32, unix.CLOSE_RANGE_CLOEXEC) }

func restrict(setup Setup) error {
	// gVisor has no Landlock, and reaches the host's files only through the mounts.
	if err := restrictFiles(setup.Steps); err != nil && (!setup.GVisor || !errors.Is(err, unix.ENOSYS)) {
		return Failed(StageLandlock, err)
	}
	// Whatever the launcher inherited from its own parent stops here.
	if err := errors.Join(closeOnExec(), limitProcesses(setup.Processes), dropPrivileges()); err != nil {
		return Failed(StagePrivileges, err)
	}
	return Failed(StageSeccomp, filterSystemCalls())
}

// namespace is the family of every other process in this PID namespace.
type namespace struct{}

func (namespace) Signal(sig syscall.Signal) (int, error) {
	err := unix.Kill(-1, sig)
	if errors.Is(err, unix.ESRCH) {
		return 0, nil
	}
	return 1, err
}
