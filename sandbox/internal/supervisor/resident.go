package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/wire"
)

// Resident runs inside the sandbox. It serves the launcher on control. On membership, it answers
// the supervisor's question of which process ids are in the sandbox.
func Resident(control, membership wire.Conn) error {
	// Membership is tested with a signal. If signals were not confined, every process of the user
	// would count as a member, and be killed.
	if err := unix.Kill(os.Getppid(), 0); !errors.Is(err, unix.EPERM) {
		return errors.New("the sandbox does not stop signals to processes outside it")
	}
	// Scripts signal their own group, which includes this process.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	go func() {
		// Resident outlives Serve: the supervisor still needs answers after the launcher has gone.
		_ = (&inside.Resident{Control: control}).Serve()
	}()
	for {
		var pids []int
		err := membership.Receive(&pids)
		if err == nil {
			err = membership.Send(slices.DeleteFunc(pids, func(pid int) bool { return unix.Kill(pid, 0) != nil }))
		}
		if err != nil {
			// The supervisor has been killed, so the group must not go on.
			return errors.Join(err, unix.Kill(0, unix.SIGKILL))
		}
	}
}
