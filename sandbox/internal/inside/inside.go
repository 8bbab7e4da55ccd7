// Package inside implements the resident: the process that acts for the launcher inside a sandbox,
// on every back end. The resident runs the probe, looks programs up, and starts and reaps commands.
// It is confined exactly as the commands are.
package inside

import (
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/creack/pty"

	"agentflow/internal/base/program"
	"agentflow/sandbox/internal/calls"
	"agentflow/sandbox/internal/probe"
	"agentflow/sandbox/internal/wire"
)

// A Request asks for one thing. Start comes with the three standard streams.
type Request struct {
	Probe  *probe.Challenge `json:",omitempty"`
	Lookup *Command         `json:",omitempty"`
	Start  *Command         `json:",omitempty"`
	Look   *Look            `json:",omitempty"`
	Rlimit *Rlimit          `json:",omitempty"`
	Link   *Link            `json:",omitempty"`
	// Listen names a unix socket to open, for Look.Accept.
	Listen string `json:",omitempty"`
	// Terminal alone asks for a new pseudo-terminal. With Start, it says that standard input is
	// one.
	Terminal bool `json:",omitempty"`
}

// A Command is a program to start or, in a lookup, a list of programs.
type Command struct {
	Argv, Env []wire.Raw
	Dir       wire.Raw
}

// A Reply answers a Request. A command that has started gets a second Reply, with Exit, when it
// ends.
type Reply struct {
	Observation *probe.Observation `json:",omitempty"`
	// Problems has an entry for each program; nil means that it can be run.
	Problems []*Problem `json:",omitempty"`
	Exit     *Exit      `json:",omitempty"`
}

// A Problem is why a program cannot be run.
type Problem struct {
	NotFound bool
	Text     string
}

// An Exit is how a command ended.
type Exit struct {
	Status syscall.WaitStatus
	// OverLimit is set when it was killed for having too many processes.
	OverLimit bool
}

// A Resident serves one launcher.
type Resident struct {
	Control wire.Conn
	// Attr places each command among the sandbox's processes.
	Attr *syscall.SysProcAttr
	// Watch, if set, is called when a command has started. The function that Watch returns is
	// called when the command has ended, and gives Exit.OverLimit.
	Watch func(pid int) (overLimit func() bool)
	// Around, if set, is called to start each command. It must call spawn on the same thread.
	Around func(spawn func() (int, error)) (pid int, err error)
	// Announce returns a listener on which the commands started afterwards announce their writes.
	Announce func(calls.Detail) (*os.File, error)
	// GVisor is set when running on gVisor, which cannot send descriptors to the host.
	GVisor bool

	reaper   reaper
	listener net.Listener
}

// Serve answers requests until the launcher has gone. Commands are started
// from the calling thread.
func (r *Resident) Serve() error {
	for {
		var request Request
		fds, err := r.Control.ReceiveFiles(&request)
		if err != nil {
			return err
		}
		switch {
		case request.Probe != nil:
			err = r.Control.Send(Reply{Observation: new(probe.Attempt(*request.Probe))})
		case request.Lookup != nil:
			err = r.Control.Send(Reply{Problems: lookup(*request.Lookup)})
		case request.Start != nil:
			err = r.start(request, fds)
		case request.Look != nil && len(fds) == 1:
			r.look(*request.Look, fds[0])
		case request.Listen != "":
			r.listener, err = net.Listen("unix", request.Listen)
			err = r.Control.Send(Reply{Problems: []*Problem{problemOf(err)}})
		case request.Terminal:
			err = r.terminal()
		case request.Link != nil:
			err = r.Control.Send(Reply{Problems: []*Problem{problemOf(request.Link.make())}})
		case request.Rlimit != nil:
			err = r.Control.Send(Reply{Problems: []*Problem{problemOf(request.Rlimit.impose())}})
		}
		if err != nil {
			return err
		}
	}
}

func (c Command) path() string { return program.PathIn(wire.Convert[string](c.Env)) }

func lookup(c Command) []*Problem {
	problems := make([]*Problem, len(c.Argv))
	for i, name := range c.Argv {
		problems[i] = problemOf(program.Walk(string(name), string(c.Dir), c.path(), func(string, string, int) {}))
	}
	return problems
}

func problemOf(err error) *Problem {
	if err == nil {
		return nil
	}
	return &Problem{NotFound: errors.Is(err, program.ErrNotFound), Text: err.Error()}
}

func (r *Resident) terminal() error {
	control, tty, err := pty.Open()
	if err != nil {
		return r.Control.Send(Reply{Problems: []*Problem{problemOf(err)}})
	}
	return errors.Join(r.Control.Send(Reply{}, control, tty), control.Close(), tty.Close())
}

func (r *Resident) start(request Request, fds []int) error {
	attr := r.Attr
	if request.Terminal {
		attr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	pid, ended, err := r.reaper.start(func() (int, error) { return r.spawn(*request.Start, fds, attr) })
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
	if sendErr := r.Control.Send(Reply{Problems: []*Problem{problemOf(err)}}); sendErr != nil || err != nil {
		return sendErr
	}
	overLimit := func() bool { return false }
	if r.Watch != nil {
		overLimit = r.Watch(pid)
	}
	go func() {
		status := <-ended
		// If the launcher has gone, the owner is already ending everything.
		_ = r.Control.Send(Reply{Exit: &Exit{Status: status, OverLimit: overLimit()}})
	}()
	return nil
}

func (r *Resident) spawn(c Command, fds []int, sys *syscall.SysProcAttr) (int, error) {
	attr := &syscall.ProcAttr{Dir: string(c.Dir), Env: wire.Convert[string](c.Env), Sys: sys}
	for _, fd := range fds {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	file, err := program.Find(string(c.Argv[0]), string(c.Dir), c.path())
	if err != nil {
		return 0, err
	}
	spawn := func() (int, error) {
		pid, err := syscall.ForkExec(file, wire.Convert[string](c.Argv), attr)
		return pid, os.NewSyscallError("exec", err)
	}
	if r.Around != nil {
		return r.Around(spawn)
	}
	return spawn()
}
