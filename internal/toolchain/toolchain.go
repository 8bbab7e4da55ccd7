// Package toolchain works out what a language's tools need inside a sandbox.
//
// What it makes readable needs no consent, so it is taken from the operator's
// environment and files. The one exception is a virtual environment's
// interpreter, which must prove to be a Python installation.
package toolchain

import (
	"context"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
)

// Options describe the project.
type Options struct {
	// Workspace is a real path.
	Workspace string
	// Downloads lets the tools fetch packages. Only then is any program run.
	Downloads bool
	// Dependencies are the workspace's folders such as node_modules, relative to it.
	Dependencies []string
}

// A Setup is what one preset adds to a launch. Its functions are never nil.
// Their cache is a writable folder that persists per project and is never the
// user's own; workers and checks get different ones.
type Setup struct {
	Name string
	// Programs must run inside.
	Programs []string
	// Read lists existing absolute paths outside the workspace. The links on
	// the way to each are needed too.
	Read []string
	// Borrow lists existing folders of the workspace that a worktree lacks.
	// There they are needed at their own place and at their path in the checkout.
	Borrow []string
	// Scratch lists folders of the workspace for build output.
	Scratch []string
	// Path goes first on PATH.
	Path []string
	// Hosts are network entries. There are none without Downloads.
	Hosts []string
	// Env returns a worker's variables.
	Env func(cache string) []string
	// CheckEnv replaces Env for checks. It switches off the caches that judge
	// freshness by modification time, and so could pass a check on other code.
	CheckEnv func(cache string) []string
	// Prepare puts into an existing cache the files that the variables rely on.
	// Call it before each sandbox is opened.
	Prepare func(cache string) error
}

// Names returns the names of the presets, sorted.
func Names() []string { return []string{"go", "node", "python", "rust"} }

// Resolve returns the setup of one preset. It changes nothing.
func Resolve(ctx context.Context, name string, o Options) (s Setup, err error) {
	switch name {
	case "go":
		s, err = o.golang(ctx)
	case "node":
		s, err = o.node(ctx)
	case "python":
		s, err = o.python(ctx)
	case "rust":
		s, err = o.rust()
	default:
		err = finding.Finding{
			Code: finding.ToolchainUnknown, Problem: fmt.Sprintf("there is no toolchain preset called %.100q", name),
			Next: "use one of " + strings.Join(Names(), ", "),
		}
	}
	if err != nil {
		return Setup{}, err
	}
	s.Name = name
	if s.CheckEnv == nil {
		s.CheckEnv = s.Env
	}
	if s.Prepare == nil {
		s.Prepare = func(string) error { return nil }
	}
	return s, nil
}
