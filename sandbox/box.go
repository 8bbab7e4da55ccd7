package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/disk"
	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/reach"
)

const (
	// shareName is the folder within the private one that commands can read.
	shareName  = "share"
	socketName = "launcher.sock"
	// replyTimeout limits each exchange with the helper, set-up included.
	replyTimeout = time.Minute
)

// A Box is a sandbox that has passed the probe. It runs one command at a time.
type Box struct {
	*layout
	helper  *helper
	private string
	self    string
	ports   ports
	limits  limits
	disks   *disk.Monitor
	watch   *Watch
	keeper  keeper
	// announcer is nil until something needs the system calls of commands.
	announcer *announcer
	// ownPorts are the ports of the loopback inside that lead to the launcher.
	ownPorts []int
	// tree returns the files as commands find them.
	tree func() reach.World
	// stopGuards stops the guards of the latest command, and findings holds what guards have found.
	stopGuards func() Limit
	findings   finding.List
	// tty is the terminal that was opened inside, if any.
	tty *os.File
	// started is set once a command may have written something.
	started bool
	onImage bool
}

// Open builds a sandbox and tests it with the probe. After an error, nothing is left behind, and
// the Proof says how far the probe got.
func Open(ctx context.Context, spec Spec) (*Box, Proof, error) {
	b, err := backendFor(spec, true)
	if err != nil {
		return nil, Proof{}, err
	}
	if !spec.Backend.RunsHere() {
		return nil, Proof{}, finding.Finding{
			Code: finding.BackendUnavailable, Problem: fmt.Sprintf("the %s back end does not run on this system", spec.Backend),
			Next: "leave out --backend, or add --dry-run to see what it would apply",
		}
	}
	box, proof, err := open(ctx, b, spec)
	if failure, _ := errors.AsType[confine.Failure](err); failure.Stage == confine.StageOverlay {
		// A copy gives the same guarantee as an overlay, only more slowly.
		b, _ = backendFor(spec, false)
		box, proof, err = open(ctx, b, spec)
	}
	if err != nil {
		if proof.Network == "" { // Nothing ran inside.
			err = cmp.Or(CheckNotNested(), err)
		}
		return nil, proof, refusal(err, hostSysctl)
	}
	return box, proof, nil
}

func open(ctx context.Context, b backend, spec Spec) (_ *Box, proof Proof, err error) {
	box := &Box{private: b.private(spec), ports: ports{own: spec.ports}, onImage: spec.Image != "", watch: spec.Watch}
	box.ownPorts = spec.allowedPorts()
	if box.self, err = executable(); err != nil {
		return nil, proof, err
	}
	if err := os.Mkdir(box.private, 0o700); err != nil {
		return nil, proof, err
	}
	defer func() {
		if err != nil {
			_, _ = box.Close() // The first error is the cause.
		}
	}()
	if err := box.limits.reserve(spec, box.private); err != nil {
		return nil, proof, err
	}
	// The helper starts up while the rest is prepared.
	if box.helper, err = b.spawn(box.self, fsutil.SharedLock(ctx)); err != nil {
		return nil, proof, err
	}
	defer context.AfterFunc(ctx, box.helper.hangUp)()
	if box.layout, err = planWith(b, spec, box.self, box.private); err != nil {
		return nil, proof, err
	}
	box.tree = sync.OnceValue(func() reach.World { return box.world(spec) })
	share := filepath.Join(box.private, shareName)
	if err := errors.Join(os.Mkdir(share, 0o700), os.Symlink(box.self, share+"/agentflow"), box.alias.makeLink(box.private), box.area.Build()); err != nil {
		return nil, proof, err
	}
	for _, s := range box.shields {
		if err := s.Build(); err != nil {
			return nil, proof, err
		}
	}
	_ = box.helper.control.SetDeadline(time.Now().Add(replyTimeout))
	if proof, err = box.prove(spec, func() error { return box.confine(box.helper, spec, &box.ports) }); err != nil {
		if _, lost := errors.AsType[lostError](err); lost && box.explain != nil && ctx.Err() == nil {
			err = box.explain(box.helper, spec, err)
		}
		return nil, proof, err
	}
	if err := box.limits.impose(box.helper, spec); err != nil {
		return nil, proof, err
	}
	return box, proof, nil
}

// ask sends a request on the control socket, and waits for the resident's reply.
func (h *helper) ask(request inside.Request, files ...*os.File) (inside.Reply, error) {
	var reply inside.Reply
	h.sending.Lock()
	err := errors.Join(h.control.SetDeadline(time.Now().Add(replyTimeout)), h.control.Send(request, files...))
	h.sending.Unlock()
	if err == nil {
		err = h.control.Receive(&reply)
	}
	if err != nil {
		return reply, h.explainLoss(err)
	}
	return reply, nil
}

// Share writes a file that commands can read, and returns its path inside.
func (b *Box) Share(name string, data []byte) (string, error) {
	return filepath.Join(b.share, name), os.WriteFile(filepath.Join(b.private, shareName, name), data, 0o400)
}

// Listen opens the one socket by which commands can reach the caller, and
// returns its path inside.
func (b *Box) Listen() (net.Listener, string, error) {
	if b.relayed {
		return b.helper.listenInside()
	}
	dir, err := os.Open(filepath.Join(b.private, shareName))
	if err != nil {
		return nil, "", err
	}
	defer dir.Close()
	name := filepath.Join(dir.Name(), socketName)
	if Native() == Linux {
		// The folder's real path may be too long for a socket address.
		name = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
	if err != nil {
		return nil, "", err
	}
	l.SetUnlinkOnClose(false)
	return l, filepath.Join(b.share, socketName), nil
}

// A ProgramError says why a program cannot be run inside the sandbox.
type ProgramError struct {
	Name     string
	NotFound bool
	Cause    string
}

func (e *ProgramError) Error() string {
	return fmt.Sprintf("%q cannot be run inside the sandbox: %s", e.Name, e.Cause)
}

// Lookup returns the programs that cannot be run inside with this environment.
// It follows interpreters and loaders, and runs nothing.
func (b *Box) Lookup(programs, env []string) ([]*ProgramError, error) {
	reply, err := b.helper.ask(inside.Request{Lookup: b.command(programs, env)})
	return programErrors(programs, reply), err
}

func programErrors(programs []string, reply inside.Reply) []*ProgramError {
	var failed []*ProgramError
	for i, problem := range reply.Problems {
		if problem != nil {
			failed = append(failed, &ProgramError{Name: programs[i], NotFound: problem.NotFound, Cause: problem.Text})
		}
	}
	return failed
}

// Close kills any remaining process, and publishes the changes to files that were granted one by
// one. It returns the ungranted paths that commands wrote next to those files, which it has
// discarded. If the changes cannot be published, Spec.Private is kept.
func (b *Box) Close() (discarded []string, err error) {
	b.ports.close()
	if b.stopGuards != nil {
		b.stopGuards()
	}
	if b.helper != nil {
		err = b.helper.close()
		if b.limits.group != nil {
			err = errors.Join(err, b.helper.process.Wait()) // It is in the cgroup until it has ended.
		}
	}
	b.announcer.close()
	err = errors.Join(err, b.limits.release())
	if b.layout != nil {
		var settleErr error
		if discarded, settleErr = b.area.Settle(b.started); settleErr != nil {
			return discarded, publishError(b.private, settleErr)
		}
	}
	return discarded, errors.Join(err, fsutil.RemoveAll(b.private))
}
