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

// Resident runs inside the sandbox. It serves the launcher on gate, and the
// supervisor's roll calls on roll.
func Resident(gate, roll wire.Conn) error {
	// Were signals not confined, every process of the user would be taken for
	// a member, and killed.
	if err := unix.Kill(os.Getppid(), 0); !errors.Is(err, unix.EPERM) {
		return errors.New("the sandbox does not stop signals to processes outside it")
	}
	// Scripts signal their own group, which includes this process.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	go func() {
		// The sweep needs this process after the launcher has gone.
		_ = (&inside.Resident{Gate: gate}).Serve()
	}()
	for {
		var pids []int
		err := roll.Receive(&pids)
		if err == nil {
			err = roll.Send(slices.DeleteFunc(pids, func(pid int) bool { return unix.Kill(pid, 0) != nil }))
		}
		if err != nil {
			// The supervisor has been killed, so the group must not go on.
			return errors.Join(err, unix.Kill(0, unix.SIGKILL))
		}
	}
}
