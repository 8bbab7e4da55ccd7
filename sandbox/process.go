package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/owner"
)

// A Command is what a Box runs.
type Command struct {
	Argv []string
	// Env is the command's environment. The box adds HOME, TMPDIR, PWD, and defaults for a few
	// variables that keep tools away from the host's files. It also puts this program first on
	// PATH, as agentflow.
	Env []string
	// The standard streams must be pipes or the box's own Terminal. Any other file would give
	// access to something outside the sandbox.
	Stdin, Stdout, Stderr *os.File
	// Limit is the maximum running time. It is enforced even if the caller is suspended.
	Limit time.Duration
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration
}

// A Process is a running command and everything that it starts.
type Process struct {
	helper *helper
	grace  time.Duration
	done   chan struct{}
	exit   *inside.Exit
	lost   error
	// judge, if set, adds to the Exit which of the Box's limits ended the command.
	judge func(Exit, error) (Exit, error)
}

// An Exit is how a command ended.
type Exit struct {
	// Status is the exit status, or 128 plus the signal that ended it.
	Status int
	// OverLimit is set if it was killed for exceeding a limit, which Limit
	// names. Where the kernel enforces Spec.Processes, the command sees fork
	// fail instead. After LimitMemory the Box can only be closed.
	OverLimit bool
	Limit     Limit
	// Throttled is set if Spec.CPUs has slowed down any command of the Box.
	Throttled bool
}

// Start runs a command. An error means that it did not run, and is a
// *ProgramError if the program is the cause.
// Stop must be called before the next Start.
func (b *Box) Start(c Command) (*Process, error) {
	for _, f := range []*os.File{c.Stdin, c.Stdout, c.Stderr} {
		if info, err := f.Stat(); err != nil || f != b.tty && info.Mode().Type() != os.ModeNamedPipe {
			return nil, errors.Join(errors.New("a command's standard streams must be pipes"), err)
		}
	}
	guards, abandon, err := b.watchGuards()
	if err != nil {
		return nil, err
	}
	b.started, guards = true, append(guards, b.diskGuard())
	p, err := b.helper.start(c, inside.Request{Start: b.command(c.Argv, c.Env), Terminal: c.Stdin == b.tty})
	if err != nil {
		abandon()
		return nil, err
	}
	lifted, stopGuards := b.limits.monitor(p.done), b.startGuards(guards...)
	p.judge = func(exit Exit, err error) (Exit, error) {
		exit.Limit = stopGuards()
		return b.limits.judge(exit, err, lifted())
	}
	return p, nil
}

func (h *helper) start(c Command, request inside.Request) (*Process, error) {
	if len(c.Argv) == 0 || c.Limit <= 0 {
		return nil, errors.New("a command needs a program and a time limit")
	}
	h.emptied.Store(false)
	if err := h.lifeline.Send(owner.Order{After: c.Limit, Grace: c.Grace}); err != nil {
		return nil, h.explainLoss(err)
	}
	reply, err := h.ask(request, c.Stdin, c.Stdout, c.Stderr)
	if failed := programErrors(c.Argv, reply); failed != nil {
		return nil, failed[0]
	}
	p := &Process{helper: h, grace: c.Grace, done: make(chan struct{}), lost: err}
	if err != nil {
		// The command may have run, and have killed the resident before it answered.
		close(p.done)
		return p, nil
	}
	_ = h.control.SetDeadline(time.Time{})
	go func() {
		defer close(p.done)
		var reply inside.Reply
		p.lost = p.helper.control.Receive(&reply)
		p.exit = reply.Exit
	}()
	return p, nil
}

// Done is closed when the command itself has ended. Its children may live on
// until Stop.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stop sends SIGTERM to everything in the sandbox, waits out the grace period,
// kills and reaps. An error means that a process may have survived, or that
// the command's status is unknown.
func (p *Process) Stop() (Exit, error) {
	if p.judge == nil {
		return p.stop()
	}
	return p.judge(p.stop())
}

func (p *Process) stop() (Exit, error) {
	var result owner.Result
	lifeline, deadline := p.helper.lifeline, time.Now().Add(p.grace+replyTimeout)
	err := errors.Join(lifeline.SetReadDeadline(deadline), lifeline.Send(owner.Order{Grace: p.grace}))
	if err == nil {
		err = lifeline.Receive(&result)
	}
	if err != nil || result != (owner.Result{}) {
		deadline = time.Now()
	}
	_ = p.helper.control.SetReadDeadline(deadline)
	<-p.done
	if problem := survivors(result); problem != "" {
		return Exit{}, finding.Finding{Code: finding.Survivor, Problem: problem, Next: "find them with ps and end them; they are still confined"}
	}
	if err != nil || p.exit == nil {
		return Exit{}, p.helper.explainLoss(errors.Join(err, p.lost))
	}
	p.helper.emptied.Store(true)
	return Exit{Status: shellStatus(p.exit.Status), OverLimit: p.exit.OverLimit}, nil
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func survivors(r owner.Result) string {
	switch {
	case r.Survivors > 0:
		return fmt.Sprintf("at least %d of the worker's processes survived SIGKILL", r.Survivors)
	case r.Unknown != "":
		return "processes of the worker may have survived: " + r.Unknown
	}
	return ""
}
