package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"agentflow/internal/base/reexec"
	"agentflow/sandbox/internal/supervisor"
	"agentflow/sandbox/internal/wire"
)

// The roles in which a Box runs this program again, as its only argument.
const (
	roleInit       = reexec.RoleInit
	roleRuntime    = "__sandbox-runtime"
	roleContained  = "__sandbox-contained"
	roleGuest      = "__sandbox-guest"
	roleSupervisor = "__sandbox-supervisor"
	roleResident   = "__sandbox-resident"
	roleKeeper     = "__sandbox-keeper"
)

// init runs the helper role that the only argument names, and exits. In any other process it does
// nothing. Doing this in init, and not in main, skips the initialisation of every later package,
// and means that a program which imports this package needs no set-up code.
func init() {
	if len(os.Args) != 2 {
		return
	}
	var err error
	switch os.Args[1] {
	case roleInit:
		err = withConnections(runInit)
	case roleRuntime:
		err = withConnections(runRuntime)
	case roleContained:
		err = withConnections(runContained)
	case roleGuest: // gVisor passes on only the standard streams.
		err = withConnectionsAt(syscall.Stdin, syscall.Stdout, runContained)
	case roleResident:
		err = withConnections(supervisor.Resident)
	case roleKeeper:
		err = withConnections(supervisor.Keep)
	case roleSupervisor:
		syscall.CloseOnExec(reexec.LockFD)
		var lifeline wire.Conn
		if lifeline, err = wire.Adopt(reexec.LifelineFD); err == nil {
			err = supervisor.Main(os.NewFile(reexec.ControlFD, "control"), lifeline, stampLock)
		}
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func stampLock() { stamp(reexec.LockFD) }

// stamp updates the ctime of the shared lock file, to record the time from which no command could
// write any more. Without the stamp, recovery must assume that commands ran until the deadline.
func stamp(lock int) {
	var info syscall.Stat_t
	if syscall.Fstat(lock, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFREG {
		_ = syscall.Fchmod(lock, 0o600)
	}
}

func withConnections(run func(control, lifeline wire.Conn) error) error {
	return withConnectionsAt(reexec.ControlFD, reexec.LifelineFD, run)
}

func withConnectionsAt(first, second int, run func(control, lifeline wire.Conn) error) error {
	control, controlErr := wire.Adopt(first)
	lifeline, lifelineErr := wire.Adopt(second)
	if err := errors.Join(controlErr, lifelineErr); err != nil {
		return err
	}
	return run(control, lifeline)
}
