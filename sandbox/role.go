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

// Taking over here, and not in main, spares a helper the start-up of every
// package that sorts after this one, and spares a program any set-up.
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
			err = supervisor.Main(os.NewFile(reexec.GateFD, "gate"), lifeline, stampLock)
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

// stamp leaves, as the shared lock's time of change, the moment from which
// no command could write. Without it, recovery must assume the deadline.
func stamp(lock int) {
	var info syscall.Stat_t
	if syscall.Fstat(lock, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFREG {
		_ = syscall.Fchmod(lock, 0o600)
	}
}

func withConnections(run func(gate, lifeline wire.Conn) error) error {
	return withConnectionsAt(reexec.GateFD, reexec.LifelineFD, run)
}

func withConnectionsAt(first, second int, run func(gate, lifeline wire.Conn) error) error {
	gate, gateErr := wire.Adopt(first)
	lifeline, lifelineErr := wire.Adopt(second)
	if err := errors.Join(gateErr, lifelineErr); err != nil {
		return err
	}
	return run(gate, lifeline)
}
