// Package supervisor tracks and kills a sandbox's processes where there is no PID namespace. The
// supervisor stays outside the sandbox and outlives a killed launcher. The sandbox's resident is
// its child, and leads the process group.
//
// The resident finds the processes that left the group. Signals work only within one sandbox, so
// the members are the processes that the resident may signal. If a worker kills the resident, the
// supervisor kills the group and reports that other processes may have survived.
package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/owner"
	"agentflow/sandbox/internal/wire"
)

const replyTimeout = 2 * time.Second

// Setup is the first message on the lifeline.
type Setup struct {
	// Command confines itself and then runs Resident.
	Command []wire.Raw
	// Private is removed when everything has ended.
	Private   wire.Raw
	Processes int
}

// Main starts the resident, gives it control, and supervises until the lifeline closes. If the
// launcher dies, Main calls orphaned once the sandbox's processes are gone.
func Main(control *os.File, lifeline wire.Conn, orphaned func()) error {
	var setup Setup
	if err := lifeline.Receive(&setup); err != nil {
		return err
	}
	if err := errors.Join(closeOnExec(), limitProcesses(setup.Processes)); err != nil {
		return err
	}
	membership, peer, err := wire.Pair()
	if err != nil {
		return err
	}
	argv := wire.Convert[string](setup.Command)
	resident, err := os.StartProcess(argv[0], argv, &os.ProcAttr{
		Dir: "/", Env: []string{},
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, control, peer},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err := errors.Join(err, control.Close(), peer.Close()); err != nil {
		return err
	}
	if owner.Serve(lifeline, &family{leader: resident.Pid, membership: membership}) {
		orphaned()
	}
	// The leader is reaped last, so that its group's id cannot be reused while it is still
	// signalled.
	_ = unix.Kill(-resident.Pid, unix.SIGKILL)
	state, err := resident.Wait()
	if err == nil && state.Sys().(syscall.WaitStatus).Signal() != unix.SIGKILL {
		err = errors.New(state.String()) // It had ended by itself, and the launcher may want to know how.
	}
	return errors.Join(err, fsutil.RemoveAll(string(setup.Private)))
}

// closeOnExec keeps whatever the launcher inherited out of the sandbox.
func closeOnExec() error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// limitProcesses sets RLIMIT_NPROC to the user's current number of processes plus more. Without a
// namespace, the kernel counts all of the user's processes. It also forbids core dumps.
func limitProcesses(more int) error {
	running, err := processes()
	var limit unix.Rlimit
	if err := errors.Join(err, unix.Getrlimit(unix.RLIMIT_NPROC, &limit)); err != nil {
		return err
	}
	maximum := min(uint64(len(running)+more), limit.Cur)
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: maximum, Max: maximum}),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
	)
}

// A process is a live process of this user. Zombies are left out: on macOS
// anyone may signal one.
type process struct{ pid, parent, group int }

// A family is every process in the leader's group or sandbox, except the leader.
type family struct {
	leader     int
	membership wire.Conn
	// residentErr is why the resident no longer answers.
	residentErr error
}

func (f *family) Signal(sig syscall.Signal) (int, error) {
	running, err := processes()
	if err != nil {
		_ = unix.Kill(-f.leader, unix.SIGKILL)
		return 0, fmt.Errorf("list processes: %w", err)
	}
	var members, others []int
	for _, p := range running {
		if p.group != f.leader {
			others = append(others, p.pid)
		} else if p.pid != f.leader {
			members = append(members, p.pid)
		}
	}
	members = append(members, f.inSandbox(others)...)
	for _, pid := range members {
		_ = unix.Kill(pid, sig) // It may have exited already.
	}
	return len(members), f.residentErr
}

// inSandbox asks the resident which of pids are inside its sandbox.
func (f *family) inSandbox(pids []int) []int {
	if f.residentErr != nil {
		return nil
	}
	// A worker can stop the resident, as it can any process in its sandbox.
	_ = unix.Kill(f.leader, unix.SIGCONT)
	var own []int
	err := errors.Join(f.membership.SetDeadline(time.Now().Add(replyTimeout)), f.membership.Send(pids))
	if err == nil {
		err = f.membership.Receive(&own)
	}
	if err == nil && slices.Contains(own, os.Getpid()) {
		err = errors.New("it can signal processes outside the sandbox")
	}
	if err != nil {
		f.residentErr = fmt.Errorf("the sandbox's resident process cannot list the processes that left the group: %w", err)
		return nil
	}
	return slices.DeleteFunc(own, func(pid int) bool { return !slices.Contains(pids, pid) })
}
