// Package supervisor owns a sandbox's processes where there is no PID
// namespace. The supervisor stays outside the sandbox and outlives a killed
// launcher. The sandbox's resident is its child, and leads the process group.
//
// A process that left the group is found by the sandbox itself: signals work
// only within one sandbox, so the members are those that the resident may
// signal. If a worker kills the resident, the group is killed and the sweep is
// reported as incomplete.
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

const answerWithin = 2 * time.Second

// Setup is the first message on the lifeline.
type Setup struct {
	// Command confines itself and then runs Resident.
	Command []wire.Raw
	// Private is removed when everything has ended.
	Private   wire.Raw
	Processes int
}

// Main supervises until the lifeline closes. gate goes to the resident. It
// calls orphaned once the processes of a launcher that died are gone.
func Main(gate *os.File, lifeline wire.Conn, orphaned func()) error {
	var setup Setup
	if err := lifeline.Receive(&setup); err != nil {
		return err
	}
	if err := errors.Join(closeOnExec(), limitProcesses(setup.Processes)); err != nil {
		return err
	}
	roll, peer, err := wire.Pair()
	if err != nil {
		return err
	}
	argv := wire.Convert[string](setup.Command)
	resident, err := os.StartProcess(argv[0], argv, &os.ProcAttr{
		Dir: "/", Env: []string{},
		Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, gate, peer},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err := errors.Join(err, gate.Close(), peer.Close()); err != nil {
		return err
	}
	if owner.Serve(lifeline, &family{leader: resident.Pid, roll: roll}) {
		orphaned()
	}
	// The leader is reaped last, so that its group's id is never reused before.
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

// limitProcesses allows that many more than the user has now, since without a
// namespace the kernel counts them all.
func limitProcesses(more int) error {
	running, err := processes()
	var limit unix.Rlimit
	if err := errors.Join(err, unix.Getrlimit(unix.RLIMIT_NPROC, &limit)); err != nil {
		return err
	}
	most := min(uint64(len(running)+more), limit.Cur)
	return errors.Join(
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most}),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
	)
}

// A process is a live process of this user. Zombies are left out: on macOS
// anyone may signal one.
type process struct{ pid, parent, group int }

// A family is the leader's group and sandbox, without the leader.
type family struct {
	leader int
	roll   wire.Conn
	// deaf is why the resident no longer answers.
	deaf error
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
	members = append(members, f.strays(others)...)
	for _, pid := range members {
		_ = unix.Kill(pid, sig) // One that has just gone needs no signal.
	}
	return len(members), f.deaf
}

// strays returns those of pids that the resident knows as its own.
func (f *family) strays(pids []int) []int {
	if f.deaf != nil {
		return nil
	}
	// A worker can stop the resident, as it can any process in its sandbox.
	_ = unix.Kill(f.leader, unix.SIGCONT)
	var own []int
	err := errors.Join(f.roll.SetDeadline(time.Now().Add(answerWithin)), f.roll.Send(pids))
	if err == nil {
		err = f.roll.Receive(&own)
	}
	if err == nil && slices.Contains(own, os.Getpid()) {
		err = errors.New("it can signal processes outside the sandbox")
	}
	if err != nil {
		f.deaf = fmt.Errorf("the sandbox's resident process cannot name those that left the group: %w", err)
		return nil
	}
	return slices.DeleteFunc(own, func(pid int) bool { return !slices.Contains(pids, pid) })
}
