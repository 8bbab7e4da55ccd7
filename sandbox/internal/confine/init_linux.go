package confine

import (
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

// Main runs the sandbox's init. When it returns and the process exits, the
// kernel kills everything in the PID namespace. It calls orphaned once the
// processes of a launcher that died are gone.
func Main(gate, lifeline wire.Conn, orphaned func()) error {
	// Both the mounts and kill(-1) would be a disaster anywhere else.
	if os.Getpid() != 1 {
		return errors.New("not the first process of a new PID namespace")
	}
	runtime.LockOSThread()
	var setup Setup
	if err := gate.Receive(&setup); err != nil {
		return err
	}
	listeners, err := apply(setup)
	failure, failed := errors.AsType[Failure](err)
	if err := gate.Send(failure); err != nil || failed {
		return err
	}
	for i, l := range listeners {
		if err := errors.Join(gate.Send(setup.Ports[i], l), l.Close()); err != nil {
			return err
		}
	}
	go func() {
		if owner.Serve(lifeline, namespace{}) {
			orphaned()
		}
		os.Exit(0)
	}()
	resident := inside.Resident{
		Gate:  gate,
		Attr:  &syscall.SysProcAttr{Setsid: true},
		Watch: func(int) func() bool { return watchProcesses(setup.Processes) },
	}
	// Serve ends only when the launcher has gone, and the lifeline says so too.
	_ = resident.Serve()
	// At exit the kernel would release this process's locks first, and only then kill.
	_ = unix.Kill(-1, unix.SIGKILL)
	for err = nil; err == nil || errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(-1, nil, unix.WALL, nil)
	}
	time.Sleep(time.Second) // The owner exits well before.
	return nil
}

func apply(setup Setup) ([]*os.File, error) {
	if err := buildRoot(setup.Steps); err != nil {
		return nil, err
	}
	if err := raiseLoopback(); err != nil {
		return nil, Failed(StageNetwork, err)
	}
	listeners, err := listen(setup.Ports)
	if err != nil {
		return nil, Failed(StageNetwork, err)
	}
	return listeners, restrict(setup)
}

func restrict(setup Setup) error {
	if err := restrictFiles(setup.Steps); err != nil {
		return Failed(StageLandlock, err)
	}
	// Whatever the launcher inherited from its own parent stops here.
	err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	if err := errors.Join(err, limitProcesses(setup.Processes), dropPrivileges()); err != nil {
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
