package access

import (
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
)

// The actions that can be asked about.
const (
	CanRead    = "read"
	CanWrite   = "write"
	CanConnect = "connect"
)

// maxTarget is the kernel's own limit on a path.
const maxTarget = 4096

// A Question asks whether a worker could do one thing. Make one with [Ask].
type Question struct {
	action, target string
	// address is the parsed target of CanConnect.
	address address
	// notInWorktree and notInHome are as in Tried. notBrokered asks about the proxy alone.
	notInWorktree, notInHome, notBrokered bool
}

// Ask parses a question. The target is a path or, for CanConnect, a host or a URL.
func Ask(action, target string) (q Question, err error) {
	q = Question{action: action, target: target}
	switch {
	case action != CanRead && action != CanWrite && action != CanConnect:
		err = fmt.Errorf("--can takes read, write or connect, not %.40q", action)
	case target == "":
		err = errors.New("the target is empty")
	case len(target) >= maxTarget:
		err = fmt.Errorf("the target has %d bytes or more", maxTarget)
	case action == CanConnect:
		// The rest of a URL may hold a password or a token.
		q.address, err = parseAddress(strings.TrimSpace(target))
		q.target = q.address.String()
	}
	return q, err
}

// An Answer says whether the action would succeed, and why.
type Answer struct {
	Version int    `json:"version"`
	Action  string `json:"action"`
	Target  string `json:"target"`
	Allowed bool   `json:"allowed"`
	// Kept is set if what is written is still there after the run.
	Kept bool `json:"kept"`
	// Path is where the target leads inside the sandbox, or the name at which access
	// is stopped. Links are the links that were followed to get there.
	Path  string   `json:"path,omitempty"`
	Links []string `json:"links,omitempty"`
	Rule  Rule     `json:"rule"`
	Notes []string `json:"notes"`
	// Fixes are alternatives, each of which has been tried on the plan.
	Fixes []Fix `json:"fixes"`
	// Unfixable says why there is no fix.
	Unfixable string `json:"unfixable,omitempty"`
	// Findings would refuse the launch, but do not bear on the answer.
	Findings finding.List `json:"findings"`
}

// A Rule is the setting or built-in rule that decides an Answer.
type Rule struct {
	// Kind is stable across releases; docs/policies.md lists them all.
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Path and Line locate it, if it is in a file.
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
}

func (r Rule) String() string {
	return finding.Finding{Problem: r.Text, Path: r.Path, Line: r.Line}.Error()
}

// A Fix is one change that would allow the action.
type Fix struct {
	// Flags are further arguments for launch.
	Flags []string `json:"flags,omitempty"`
	// Manifest holds whole fields, which replace those at the top or in Stage.
	Manifest []string `json:"manifest,omitempty"`
	Stage    string   `json:"stage,omitempty"`
	// Owns, if set, replaces the metadata of that name of the task that was asked about.
	Owns []string `json:"owns,omitempty"`
	// Trust is set if `agentflow trust` is needed then.
	Trust bool `json:"trust"`
}
