// Package keyhelper runs the command with which an operator's own settings make a model's key,
// such as Claude Code's apiKeyHelper. The command runs outside the sandbox, so it never comes from
// a project's file, and starts neither in the workspace nor with the workspace on its PATH.
package keyhelper

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
)

// A Helper is a shell command that prints a key. It is safe for concurrent use.
type Helper struct {
	Command string
	// Workspace may be "" if there is no project.
	Workspace string
	// Env holds the variables that the operator's settings add to the environment.
	Env []string
	// Lifetime is how long a key is used before the command runs again.
	Lifetime time.Duration

	mu   sync.Mutex
	key  string
	made time.Time
}

// Key returns the current key. No error quotes the command or its output, which may hold a secret.
func (h *Helper) Key(ctx context.Context) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.key != "" && time.Since(h.made) < h.Lifetime {
		return h.key, nil
	}
	if h.namesWorkspace() {
		return "", failure("names a file in the project, which a worker could change", "move that file out of the project")
	}
	out, err := hosttool.Command{
		Path: "/bin/sh", Args: []string{"-c", h.Command}, Dir: "/", Timeout: time.Minute,
		Env: append(slices.Concat(os.Environ(), h.Env), "PWD=/", "PATH="+hosttool.Path(h.Workspace)),
	}.Output(ctx)
	const byHand = "run it by hand, in the folder /, to see why"
	switch h.key = strings.TrimSpace(string(out)); {
	case err != nil:
		h.key = ""
		return "", failure(fmt.Sprintf("did not succeed within a minute (status %d)", hosttool.Status(err)), byHand)
	case h.key == "":
		return "", failure("printed no key", byHand)
	}
	h.made = time.Now()
	return h.key, nil
}

// namesWorkspace reports whether a word of the command is a path that leads into the workspace.
func (h *Helper) namesWorkspace() bool {
	for word := range strings.FieldsFuncSeq(os.ExpandEnv(h.Command), func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;|&<>()`", r) }) {
		if path := fsutil.Absolute("", word); h.Workspace != "" && filepath.IsAbs(path) {
			if file, _, err := fsutil.Resolve(path); err == nil && fsutil.Within(h.Workspace, file) {
				return true
			}
		}
	}
	return false
}

func failure(problem, next string) error {
	return finding.Finding{Code: finding.LoginInvalid, Problem: "the apiKeyHelper in your settings " + problem, Next: next}
}
