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
	"agentflow/sandbox/internal/reach"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/wire"
)

// A backend renders a Spec one way.
type backend interface {
	// private returns the folder that the box will create for its own files.
	private(spec Spec) string
	// plan decides what the sandbox holds. It changes nothing.
	plan(r stage.Request, self string) (*layout, error)
	// spawn starts the helper, which then waits to be told what to build.
	// The helper keeps lock open, and from its commands, until it ends.
	spawn(self string, lock []*os.File) (*helper, error)
}

// A layout is one back end's plan.
type layout struct {
	area *stage.Area
	// home, temp and share are the private folders, as a command sees them.
	home, temp, share string
	// searchPath, if set, adapts the folders of a command's PATH.
	searchPath func(folders []string) []string
	// probeIP is a loopback address of the host that the inside must not reach.
	probeIP string
	// noTerminal, if set, is why a command cannot have one.
	noTerminal error
	// relayed is set where commands can connect to no socket of the host.
	relayed bool
	// text renders the plan for a dry run.
	text func(spec Spec) (string, error)
	// world is the plan as predict follows a path through it.
	world func(spec Spec) reach.World
	// confine has the helper build the sandbox.
	confine func(h *helper, spec Spec, p *ports) error
	// explain, if set, finds out why the helper was lost before the probe's answer.
	explain func(h *helper, spec Spec, lost error) error
}

func backendFor(name Backend, overlays bool) (backend, error) {
	switch name {
	case Linux:
		return linuxBackend{overlays}, nil
	case OCI:
		return ociBackend{linuxBackend{overlays}}, nil
	case Seatbelt:
		return seatbeltBackend{}, nil
	}
	return nil, finding.Finding{
		Code: finding.BackendUnknown, Problem: fmt.Sprintf("there is no back end called %q", name),
		Next: "use --backend linux, seatbelt or oci",
	}
}

// Describe returns the mounts, the profile or the config.json that Open would
// apply. It works for any back end on any system, and changes nothing.
func Describe(spec Spec) (string, error) {
	b, err := backendFor(spec.Backend, true)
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
	// gate reaches the resident inside, and lifeline the owner.
	gate, lifeline wire.Conn
	// locks go with the set-up to a helper that was started without them.
	locks []*os.File
	// sending keeps messages on the gate whole.
	sending sync.Mutex
	// emptied is set while the owner's last word is that no process is left, and
	// looked once a command may have been started that the owner was not told of.
	emptied, looked atomic.Bool
}

// spawnHelper runs this program in a role.
func spawnHelper(file, role string, locks []*os.File, attr *syscall.SysProcAttr) (*helper, error) {
	var lock *os.File
	if len(locks) > 0 {
		lock = locks[0]
	}
	return adopt(reexec.Start(file, role, lock, attr))
}

func adopt(child *reexec.Child, err error) (*helper, error) {
	if err != nil {
		return nil, err
	}
	gate, gateErr := wire.Adopt(child.Gate)
	lifeline, lifelineErr := wire.Adopt(child.Lifeline)
	h := &helper{process: child, gate: gate, lifeline: lifeline}
	if err := errors.Join(gateErr, lifelineErr); err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *helper) hangUp() {
	for _, conn := range []wire.Conn{h.lifeline, h.gate} {
		if conn.UnixConn != nil {
			_ = conn.Close()
		}
	}
}

// close has the helper kill whatever is left, and reaps it.
func (h *helper) close() error {
	h.hangUp()
	if h.emptied.Load() && !h.looked.Load() {
		return h.process.Release()
	}
	return h.process.Wait()
}

// A lostError means that the connection to the sandbox's own process broke.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// lastWords explains a broken connection by what the helper printed.
func (h *helper) lastWords(err error) error {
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
