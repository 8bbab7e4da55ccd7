package facts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/job"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

const (
	versionWithin = 3 * time.Minute
	// unusedFor is how long the cache of a replaced CLI is kept, for runs that may still use it.
	unusedFor = 7 * 24 * time.Hour
)

// AskVersion asks the agent's CLI for its version, and adds a failure if the CLI is too old or does
// not start. It may open a sandbox, so Gather leaves this step to the callers that need the version.
func (f *Facts) AskVersion(ctx context.Context) {
	if !f.Complete || !f.agent.installed || !f.backend.kind.RunsHere() {
		return
	}
	s := f.Settings
	probe := versionProbe{project: s.Project, backend: f.backend, limits: s.Policy.Limits, outside: func() []sandbox.Rule {
		if f.backend.image == nil {
			return f.outside.rules
		}
		// All projects share the CLI's cache, so no project's image may fill it.
		reads := allowedReads(s.Project, f.Boundary.survey.Hidden, resolveReads(s, f.Flags.Read))
		return hostRules(s, f.backend.kind, f.worker, f.agent, reads)
	}}
	var err error
	f.agent.cli, err = probe.withVersion(ctx, f.agent.cli)
	f.fail(err)
}

// Agent checks one provider's CLI, version and login, with no project. state is agentflow's
// state folder. The result is nil if the CLI is not installed.
func Agent(ctx context.Context, state, name string) (*job.Agent, finding.List) {
	b := backend{kind: sandbox.Native()}
	// The workspace is a folder that does not exist.
	s := LoadSettings(job.Project{State: state, Config: state, Workspace: state + "/none"}, b.kind, "")
	if s.Err != nil {
		return nil, finding.From(s.Err)
	}
	// Whether the login needs a model is for a project's preflight to say.
	s.Manifest.Provider, s.Manifest.Model = name, "any"
	a, findErr := chooseAgent(s.Manifest, nil).find(ctx, s, nil)
	if !a.installed {
		return nil, finding.From(findErr)
	}
	probe := versionProbe{project: s.Project, backend: b, limits: s.Policy.Limits, outside: func() []sandbox.Rule {
		return hostRules(s, b.kind, describeWorker(s, nil, nil, a), a, allowedReads(s.Project, nil, resolveReads(s, nil)))
	}}
	cli, err := probe.withVersion(ctx, a.cli)
	return &cli, slices.Concat(finding.From(findErr), finding.From(err))
}

// hostRules returns the rules that let an agent's CLI run on the host's system folders.
func hostRules(s Settings, kind sandbox.Backend, w worker, a agentCLI, reads []paths.Resolved) []sandbox.Rule {
	system := findSystem(s.Policy, backend{kind: kind}, s.Project.Workspace)
	tools := slices.Concat(a.reads, w.search(s.Project, environment(nil), system.Home).installations(w.command, system).shown)
	return showOutside(s.Project, system, reads, tools).rules
}

// A versionProbe asks a CLI for its version in a sandbox, once for each installed copy.
type versionProbe struct {
	project job.Project
	backend backend
	limits  policies.Limits
	// outside returns the rules that the CLI needs. It is called only if the version is not cached.
	outside func() []sandbox.Rule
}

// withVersion returns a with its Version and Cache filled in.
func (p versionProbe) withVersion(ctx context.Context, a job.Agent) (job.Agent, error) {
	info, err := os.Stat(a.Install.File)
	if err != nil {
		return a, err
	}
	key := sha256.Sum256(fmt.Append(nil, a.Install.File, fsutil.StampOf(info)))
	dir := filepath.Join(p.project.State, state.AgentsDir, a.Name, fmt.Sprintf("%x", key[:8]))
	a.Cache = filepath.Join(dir, "cache")
	output, err := p.cachedOutput(ctx, a, dir)
	if err == nil {
		a.Version, err = a.CheckVersion(output)
	}
	return a, err
}

// cachedOutput returns the version output that is stored in dir. If there is none, it runs the CLI and stores it.
func (p versionProbe) cachedOutput(ctx context.Context, a job.Agent, dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // Keeps pruneUnused away from this folder.
	if output, err := os.ReadFile(filepath.Join(dir, "version")); err == nil {
		return string(output), nil
	}
	pruneUnused(dir)
	if err := errors.Join(fsutil.RemoveAll(a.Cache), os.Mkdir(a.Cache, 0o700)); err != nil {
		return "", err
	}
	output, err := p.run(ctx, a)
	if err == nil {
		_, err = a.CheckVersion(output)
	}
	if err != nil {
		return "", err
	}
	return output, renameio.WriteFile(filepath.Join(dir, "version"), []byte(output), 0o600)
}

// pruneUnused removes the folders next to dir that no launch has used for a while.
func pruneUnused(dir string) {
	others, _ := os.ReadDir(filepath.Dir(dir))
	for _, d := range others {
		if info, err := d.Info(); err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = fsutil.RemoveAll(filepath.Join(filepath.Dir(dir), d.Name())) // It only takes up space.
		}
	}
}

// run runs the CLI with no workspace, no network and no credential, so that
// nothing of a project can reach the cache that all projects share.
func (p versionProbe) run(ctx context.Context, a job.Agent) (string, error) {
	argv, env := a.VersionCommand(a.Install, a.Cache)
	var output string
	err := withBox(ctx, p.project.State, func(private string) sandbox.Spec {
		return sandbox.Spec{
			Backend: p.backend.kind, Runtime: p.backend.runtime, Dir: a.Cache, Private: private,
			Processes: p.limits.Processes, Listed: a.ListedFolders(),
			Rules: slices.Concat(p.outside(), []sandbox.Rule{{Path: p.project.Workspace}, {Path: a.Cache, Access: sandbox.Write}}),
		}
	}, func(box *sandbox.Box) finding.List {
		var err error
		if output, err = outputOf(ctx, box, argv, job.Overlay(environment(nil), env)); err != nil {
			return finding.List{{
				Code: finding.ProviderUnrunnable, Problem: fmt.Sprintf("%s does not start inside the sandbox: %v", a.Install.File, err),
				Next: "install it again; if it needs files elsewhere, add them to read",
			}}
		}
		return nil
	}).Err()
	return output, err
}
