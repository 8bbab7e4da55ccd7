package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/reexec"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/reach"
	"agentflow/sandbox/internal/shield"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/wire"
)

// A backend turns a Spec into a running sandbox, with one mechanism of confinement.
type backend interface {
	// private returns the folder that the box will create for its own files.
	private(spec Spec) string
	// plan decides what the sandbox holds. It changes nothing.
	plan(r stage.Request, self string) (*layout, error)
	// spawn starts the helper, which then waits to be told what to build. The helper keeps lock
	// open until it exits, and does not pass lock on to commands.
	spawn(self string, lock []*os.File) (*helper, error)
}

// A layout is one back end's plan.
type layout struct {
	area *stage.Area
	// steps build the root, on a back end that mounts. shields are built before them.
	steps   []mounts.Step
	shields []shield.Shield
	// alias says where steps show the host's folder Spec.Aliased. world and area use the host's paths.
	alias alias
	// home, temp and share are the private folders, as a command sees them.
	home, temp, share string
	// searchPath, if set, adapts the folders of a command's PATH.
	searchPath func(folders []string) []string
	// probeIP is a loopback address of the host that the inside must not reach.
	probeIP string
	// noTerminal, if set, is why a command cannot have one.
	noTerminal error
	// relayed is set if commands cannot connect to the host's unix sockets, as on gVisor.
	relayed bool
	// text renders the plan for a dry run.
	text func(spec Spec) (string, error)
	// world returns the plan in the form that Predict follows a path through.
	world func(spec Spec) reach.World
	// confine has the helper build the sandbox.
	confine func(h *helper, spec Spec, p *ports) error
	// explain, if set, finds out why the connection to the helper broke before the probe answered.
	explain func(h *helper, spec Spec, lost error) error
}

func backendFor(spec Spec, overlays bool) (backend, error) {
	mounting := linuxBackend{overlays: overlays, alias: alias(spec.Aliased), gateway: spec.Gateway, standIns: spec.StandIns, onImage: spec.Image != ""}
	// A shield shows the user's edits by new mounts, which gVisor cannot take.
	if spec.Watch != nil && !spec.onGVisor() {
		mounting.shielded = spec.Watch.paths()
	}
	switch spec.Backend {
	case Linux:
		return mounting, nil
	case OCI:
		return ociBackend{mounting}, nil
	case Seatbelt:
		return seatbeltBackend{}, nil
	}
	return nil, finding.Finding{
		Code: finding.BackendUnknown, Problem: fmt.Sprintf("there is no back end called %q", spec.Backend),
		Next: "use --backend linux, seatbelt or oci",
	}
}

// Describe returns the mounts, the profile or the config.json that Open would
// apply. It works for any back end on any system, and changes nothing.
func Describe(spec Spec) (string, error) {
	b, err := backendFor(spec, true)
	if err != nil {
		return "", err
	}
	self, err := executable()
	if err != nil {
		return "", err
	}
	l, err := planWith(b, spec, self, b.private(spec))
	if err != nil {
		return "", err
	}
	return l.text(spec)
}

func planWith(b backend, spec Spec, self, private string) (*layout, error) {
	r, err := spec.request(self, private)
	if err != nil {
		return nil, err
	}
	return b.plan(r, self)
}

func executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(self)
}

// A helper is the process that owns a sandbox.
type helper struct {
	process *reexec.Child
	// control is the control socket, which leads to the resident: the process inside that starts
	// commands. lifeline leads to the owner, which kills every process when lifeline closes.
	control, lifeline wire.Conn
	// locks are sent with the set-up message, for a helper that was started without them.
	locks []*os.File
	// sending keeps concurrent messages on the control socket from being interleaved.
	sending sync.Mutex
	// emptied is set while the owner's latest result says that no process is left. ranUntracked is
	// set once run may have started a command, which the owner is not told about.
	emptied, ranUntracked atomic.Bool
}

// spawnHelper starts this program again, in one of the roles in role.go.
func spawnHelper(file, role string, locks []*os.File, attr *syscall.SysProcAttr) (*helper, error) {
	var lock *os.File
	if len(locks) > 0 {
		lock = locks[0]
	}
	return adopt(reexec.Start(file, role, lock, attr))
}

// adopt turns the result of starting a child process into a helper, and takes over its sockets.
func adopt(child *reexec.Child, err error) (*helper, error) {
	if err != nil {
		return nil, err
	}
	control, controlErr := wire.Adopt(child.Control)
	lifeline, lifelineErr := wire.Adopt(child.Lifeline)
	h := &helper{process: child, control: control, lifeline: lifeline}
	if err := errors.Join(controlErr, lifelineErr); err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *helper) hangUp() {
	for _, conn := range []wire.Conn{h.lifeline, h.control} {
		if conn.UnixConn != nil {
			_ = conn.Close()
		}
	}
}

// close disconnects from the helper, which then kills any remaining process. It waits for the
// helper to exit, unless the sandbox is known to be empty already.
func (h *helper) close() error {
	h.hangUp()
	if h.emptied.Load() && !h.ranUntracked.Load() {
		return h.process.Release()
	}
	return h.process.Wait()
}

// A lostError means that the connection to the sandbox's own process broke.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// explainLoss returns a lostError for a broken connection. It quotes what the helper printed, if
// anything, and otherwise err.
func (h *helper) explainLoss(err error) error {
	if line := h.nextLine(200 * time.Millisecond); line != "" {
		return lostError{fmt.Errorf("the sandbox's own process ended: %s", line)}
	}
	return lostError{fmt.Errorf("the sandbox's own process ended or stopped answering: %w", err)}
}

// nextLine returns the first line of what the helper prints until it ends, or until the time is up.
func (h *helper) nextLine(within time.Duration) string {
	_ = h.process.Stderr.SetReadDeadline(time.Now().Add(within))
	text, _ := io.ReadAll(io.LimitReader(h.process.Stderr, 4096))
	line, _, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
	return line
}
