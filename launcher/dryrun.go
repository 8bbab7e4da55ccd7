package launcher

import (
	"context"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/run/contract"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// A Summary says what a launch runs, and under which limits.
type Summary struct {
	Version   int             `json:"version"`
	Task      string          `json:"task"`
	Workspace string          `json:"workspace"`
	Manifest  string          `json:"manifest"`
	Worktree  bool            `json:"worktree"`
	Backend   sandbox.Backend `json:"backend"`
	Role      string          `json:"role"`
	Provider  string          `json:"provider"`
	Network   []string        `json:"network"`
	Command   []string        `json:"command"`
	Write     []string        `json:"write"`
	Scratch   []string        `json:"scratch"`
	// LocalServers is set if the manifest or a flag has asked for them.
	LocalServers bool `json:"local_servers,omitempty"`
	// Image is set if the manifest names one.
	Image *Image `json:"image,omitempty"`
	// Line is the task whose work this one amends, if any.
	Line string `json:"line,omitempty"`
	// Env holds names, never values.
	Env []string `json:"env"`
	// Digests maps the manifest, the lock file, inputs and assets to their digests.
	Digests  map[string]string `json:"digests"`
	Checks   []string          `json:"checks"`
	Attempts int               `json:"attempts"`
	Silence  string            `json:"silence"`
	Deadline string            `json:"deadline"`
	Limits   Limits            `json:"limits"`
	// The predicates and the cleanup owner of the wait contract.
	Progress []string `json:"progress"`
	Success  []string `json:"success"`
	Failure  []string `json:"failure"`
	Cleanup  string   `json:"cleanup"`
	// Title is the task's.
	Title string `json:"title,omitempty"`
	// Profile is the rendered sandbox. Only DryRun sets it.
	Profile string `json:"profile,omitempty"`
}

// DryRun runs preflight and renders the sandbox, as it would be in the user's
// checkout. It claims, starts and records nothing. If the launch would be
// refused, the Summary is nil and the Result says why.
func DryRun(ctx context.Context, options Options) (*Summary, Result) {
	l := &launch{Options: options, result: newResult(options.Task)}
	project, err := preflight.Open(options.Request)
	if err == nil {
		err = l.plan(ctx, project)
	}
	var profile string
	if err == nil {
		profile, err = sandbox.Describe(l.workerSpec(filepath.Join(l.job.State, "runs", "RUN", "worker")))
	}
	if err != nil {
		l.refuse(ctx, err)
		return nil, l.result
	}
	summary := l.summary()
	summary.Profile = profile
	return &summary, l.result
}

func (l *launch) summary() Summary {
	j := l.job
	s := Summary{
		Version: 1, Task: l.Task, Workspace: j.Workspace, Manifest: j.Manifest, Worktree: l.inWorktree(), Backend: j.Backend, Role: string(j.Role),
		Command: j.Command, Write: append([]string{}, l.place.Write...), Scratch: append([]string{}, l.place.Scratch...),
		Provider: "command", Network: l.networkEntries(), LocalServers: j.LocalServers, Image: l.image(),
		Digests: map[string]string{}, Checks: append([]string{}, j.Checks...),
		Attempts: j.Attempts, Silence: j.Silence.String(), Deadline: j.Deadline.String(), Limits: limitsOf(j.Limits),
		Progress: contract.Spell(j.Progress), Success: contract.Spell(j.Success), Failure: contract.Spell(j.Failure), Cleanup: j.Cleanup,
	}
	if l.task != nil {
		s.Title = l.task.Title
	}
	if l.line() != l.Task {
		s.Line = l.line()
	}
	if j.Agent != nil {
		s.Provider = j.Agent.Name
	}
	for _, variable := range j.WorkerEnv {
		name, _, _ := strings.Cut(variable, "=")
		s.Env = append(s.Env, name)
	}
	for _, files := range [][]job.File{j.Settings, j.Inputs} {
		for _, file := range files {
			s.Digests[file.Path] = fsutil.Digest(file.Sum)
		}
	}
	for _, a := range j.Assets() {
		s.Digests[a.Path] = string(a.Digest)
	}
	return s
}
