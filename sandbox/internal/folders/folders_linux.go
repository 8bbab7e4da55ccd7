package folders

import (
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/calls"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/notify"
)

// A Helper serves one sandbox. Its paths are those of the sandbox, unless they are said to be the host's.
type Helper struct {
	// steps holds the topmost step at each target, and planned every target.
	steps   map[string]mounts.Step
	planned map[string]bool
	// private is the host's folder for the sandbox's own files.
	private string
	// removable holds the folders that commands may remove and make again.
	removable map[string]*removable
}

// New returns the Helper of the sandbox that steps build. made lists the folders that were made only
// to be mounted on.
func New(steps []mounts.Step, made []string, private string) *Helper {
	h := &Helper{steps: map[string]mounts.Step{}, planned: map[string]bool{}, private: private, removable: map[string]*removable{}}
	for _, s := range steps {
		h.planned[string(s.Target)] = true
		if s.Kind != mounts.Pin {
			h.steps[string(s.Target)] = s
		}
	}
	for target, s := range h.steps {
		if r := h.plan(s); r != nil {
			r.gone = slices.Contains(made, target)
			h.removable[target] = r
		}
	}
	return h
}

// Needs returns the calls that the Helper must see, beyond those that are always announced.
func (h *Helper) Needs() (detail calls.Detail) {
	for _, r := range h.removable {
		detail |= calls.EveryFolder
		// Go's RemoveAll gives up unless unlink says that the name is a folder's. To announce every
		// unlink slows rm -r down, so that is done only for an output folder.
		if r.scratch && r.point != "" {
			detail |= calls.EveryRemoval
		}
	}
	return detail
}

// Handle carries a call out, and reports whether it did.
func (h *Helper) Handle(c *notify.Call) bool {
	switch {
	case c.Kind == calls.Rename:
		return h.rename(c)
	case len(h.removable) == 0, c.Kind != calls.Remove && c.Kind != calls.MakeFolder:
		return false
	}
	path, err := c.Path(c.File)
	r := h.removable[filepath.Clean(path)]
	switch {
	case err != nil || r == nil || filepath.Base(strings.TrimRight(path, "/")) != filepath.Base(r.path):
		return false
	case c.Kind == calls.MakeFolder:
		return r.make(c)
	}
	return r.remove(c)
}

// stepOver returns the step that shows p, and the rest of p.
func (h *Helper) stepOver(p string) (s mounts.Step, rest string) {
	for at := p; at != "/" && at != "."; at = filepath.Dir(at) {
		if s, found := h.steps[at]; found {
			rest, _ = fsutil.Rel(at, p)
			return s, rest
		}
	}
	return mounts.Step{}, ""
}
