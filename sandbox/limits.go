package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/cgroup"
	"agentflow/sandbox/internal/inside"
)

// A Limit names one of a Spec's limits, as a policy spells it.
type Limit string

// The limits.
const (
	LimitProcesses Limit = "processes"
	LimitMemory    Limit = "memory"
	LimitCPUs      Limit = "cpus"
	LimitFileSize  Limit = "file_size"
)

// The limits that no policy sets. Box.Findings has the details.
const (
	// LimitDisk means that a disk which commands can write was about to be full.
	LimitDisk Limit = "disk"
	// LimitSecret means that a file which appeared during the run could not be hidden or protected.
	LimitSecret Limit = "secret"
)

const (
	// monitorInterval is how often a running command's cgroup is checked.
	monitorInterval = 250 * time.Millisecond
	// rlimitRealTime is Linux's RLIMIT_RTPRIO.
	rlimitRealTime = 14
)

// limits holds a Box's limits on memory, processor time and file size. The zero value has none.
type limits struct {
	group    *cgroup.Group
	fileSize int64
}

// reserve creates the cgroups that spec needs. It first records their paths in the private folder,
// so that Discard can remove them after a crash.
func (l *limits) reserve(spec Spec, private string) (err error) {
	l.fileSize = spec.FileSize
	switch {
	case spec.Memory < 0 || !(spec.CPUs >= 0) || spec.FileSize < 0:
		return errors.New("a limit cannot be negative")
	case spec.Memory == 0 && spec.CPUs == 0:
		return nil
	case spec.Backend == Seatbelt:
		limit := LimitMemory
		if spec.Memory == 0 {
			limit = LimitCPUs
		}
		return unenforceable(limit, "macOS has no such limit for a group of processes", "launch on Linux, which may be a virtual machine")
	}
	if l.group, err = cgroup.Plan(spec.Memory, spec.CPUs); err != nil {
		return explainCgroup(err)
	}
	if err := noteCgroups(private, l.group.Dirs()); err != nil {
		return err
	}
	return explainCgroup(l.group.Create())
}

// impose puts the limits on the sandbox's own processes, from which every command descends.
func (l *limits) impose(h *helper, spec Spec) error {
	rlimit := func(limit Limit, r inside.Rlimit) error {
		reply, err := h.ask(inside.Request{Rlimit: &r})
		if err == nil && reply.Problems[0] != nil {
			err = unenforceable(limit, reply.Problems[0].Text, "launch as a user other than root")
		}
		return err
	}
	if spec.FileSize > 0 {
		if err := rlimit(LimitFileSize, inside.Rlimit{Resource: syscall.RLIMIT_FSIZE, Most: uint64(spec.FileSize)}); err != nil {
			return err
		}
	}
	if spec.CPUs > 0 && !spec.onGVisor() {
		// The kernel exempts real-time processes from the quota, so forbid them. gVisor has none.
		if err := rlimit(LimitCPUs, inside.Rlimit{Resource: rlimitRealTime}); err != nil {
			return err
		}
	}
	if l.group == nil {
		return nil
	}
	return explainCgroup(l.group.Join(h.process.Pid))
}

// monitor watches the cgroups until done is closed. It kills the whole sandbox if a limit has been
// changed, or if the kernel has killed a process for lack of memory; cgroup version 1 would let the
// other processes run on.
//
// The returned function waits for the monitor to end, and returns an error if a limit was changed.
func (l *limits) monitor(done <-chan struct{}) (lifted func() error) {
	if l.group == nil {
		return func() error { return nil }
	}
	result := make(chan error, 1)
	go func() {
		defer close(result)
		for {
			select {
			case <-done:
				return
			case <-time.After(monitorInterval):
			}
			if err := l.group.Verify(); err != nil || l.group.OutOfMemory() {
				result <- err
				_ = l.group.Kill() // judge kills again, and reports what survives.
				return
			}
		}
	}()
	return func() error {
		if err := <-result; err != nil {
			return err
		}
		return l.group.Verify()
	}
}

// judge adds to exit the limit, if any, that explains how a command ended. lifted is the error from
// monitor.
func (l *limits) judge(exit Exit, err, lifted error) (Exit, error) {
	if l.group != nil {
		exit.Throttled = l.group.Throttled()
	}
	switch {
	case lifted != nil:
		return exit, errors.Join(finding.Finding{
			Code: finding.LimitLifted, Problem: "a limit was changed from outside during the run: " + lifted.Error(),
			Next: "give agentflow a cgroup that nothing else manages: " + systemdRunCommand(),
		}, l.group.Kill())
	case l.group != nil && l.group.OutOfMemory():
		// The helper may have been killed too, so only the cgroup can tell which processes are
		// left.
		exit.Status, exit.Limit, err = shellStatus(syscall.WaitStatus(syscall.SIGKILL)), LimitMemory, l.group.Kill()
	case exit.Limit != "": // A guard has stopped it.
	case exit.OverLimit:
		exit.Limit = LimitProcesses
	case l.fileSize > 0 && exit.Status == shellStatus(syscall.WaitStatus(syscall.SIGXFSZ)):
		exit.Limit = LimitFileSize
	}
	exit.OverLimit = exit.Limit != ""
	return exit, err
}

// release removes the cgroups.
func (l *limits) release() error {
	if l.group == nil {
		return nil
	}
	return cgroup.Remove(l.group.Dirs())
}

// annotateLimits records the limits in a bundle's annotations. The runtime is not asked to make the
// cgroup: a rootless runtime may ignore a limit, or make its cgroup outside the caller's.
func (s Spec) annotateLimits(annotations map[string]string) {
	for limit, value := range map[Limit]any{LimitProcesses: s.Processes, LimitMemory: s.Memory, LimitCPUs: s.CPUs, LimitFileSize: s.FileSize} {
		if text := fmt.Sprint(value); text != "0" {
			annotations["agentflow.limits."+string(limit)] = text
		}
	}
}

func unenforceable(limit Limit, why, fix string) error {
	return finding.Finding{
		Code: finding.LimitUnenforceable, Problem: fmt.Sprintf("limits.%s cannot be enforced here: %s", limit, why),
		Next: fmt.Sprintf("%s; or take limits.%s out of the policy", fix, limit),
	}
}

func systemdRunCommand() string {
	if syscall.Geteuid() == 0 {
		return "systemd-run --scope -p Delegate=yes agentflow ..."
	}
	return "systemd-run --user --scope -p Delegate=yes agentflow ..."
}

// explainCgroup turns a *cgroup.Error into a finding with the fix. It returns other errors
// unchanged.
func explainCgroup(err error) error {
	e, ok := errors.AsType[*cgroup.Error](err)
	if !ok {
		return err
	}
	limit, fix := LimitMemory, "start agentflow in a cgroup of its own: "+systemdRunCommand()
	if e.Controller == cgroup.CPU {
		limit = LimitCPUs
	}
	switch {
	case errors.Is(err, cgroup.ErrSwapUncounted):
		fix = "boot with swapaccount=1, or switch swap off"
	case e.Parent == "", errors.Is(err, syscall.EROFS):
		fix = "mount /sys/fs/cgroup writable, with the " + e.Controller + " controller; in a container, limit the container instead"
	case errors.Is(err, cgroup.ErrNotDelegated):
		fix += "; if that is not enough, have root set Delegate=cpu memory pids with: systemctl edit user@.service"
	case !e.V2 && errors.Is(err, fs.ErrPermission):
		fix = "systemd delegates no version 1 cgroup to a user, so launch as root, or in a cgroup that root has made yours, or boot with systemd.unified_cgroup_hierarchy=1"
	case !e.V2 && limit == LimitCPUs && errors.Is(err, syscall.EINVAL):
		fix = "ask for no more processors than that cgroup has itself"
	}
	return unenforceable(limit, e.Error(), fix)
}
