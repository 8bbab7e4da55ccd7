package preflight

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/run/stdio"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/sandbox"
)

const (
	versionWithin = 3 * time.Minute
	// unusedFor is how long the cache of a replaced CLI is kept for runs that
	// may still use it.
	unusedFor = 7 * 24 * time.Hour
)

// AgentStatus describes a provider's CLI on this machine.
type AgentStatus struct{ File, Version, Login string }

// Agent checks one provider's CLI, its version and its login, with no project.
// It does not read a login that is in the macOS Keychain: Login is then "keychain".
func Agent(ctx context.Context, name string) (status AgentStatus, findings []Finding) {
	if _, known := agent.For(name); !known {
		return status, finding.From(fmt.Errorf("there is no provider called %q", name))
	}
	state, err := userDir("XDG_STATE_HOME", ".local/state")
	// A workspace that holds nothing.
	j := &job.Job{Project: job.Project{State: state.real, Config: state.real, Workspace: state.real + "/none"}, Backend: sandbox.Native()}
	f := &facts{project: j.Project, request: Request{Backend: j.Backend}, manifest: manifest.Default(), home: resolve("/", "~").real, job: j}
	if !f.fail(err) {
		f.policy, err = policies.Load("default", "", f.system())
	}
	if f.fail(err) {
		return status, f.failures
	}
	// Whether a login needs a model is for a project's preflight to say.
	f.manifest.Provider, f.manifest.Model = name, "any"
	f.gatherAgent(ctx, j)
	if j.Agent == nil {
		return status, f.failures
	}
	j.Programs, j.Limits = j.Command, f.policy.Limits
	f.gatherEnv(j)
	f.gatherOutside(j)
	f.gatherVersion(ctx)
	status = AgentStatus{File: j.Agent.Install.File, Version: j.Agent.Version}
	if j.Agent.Login != nil {
		status.Login = j.Agent.Login.Kind
	}
	return status, f.failures
}

// gatherVersion asks the CLI for its version, once for each installed copy.
func (f *facts) gatherVersion(ctx context.Context) {
	if f.job == nil || f.job.Agent == nil || !f.job.Backend.RunsHere() {
		return
	}
	output, err := f.versionOutput(ctx)
	if err == nil {
		f.job.Agent.Version, err = f.job.Agent.CheckVersion(output)
	}
	f.fail(err)
}

func (f *facts) versionOutput(ctx context.Context) (string, error) {
	a := f.job.Agent
	info, err := os.Stat(a.Install.File)
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Append(nil, a.Install.File, fsutil.StampOf(info)))
	dir := filepath.Join(f.job.State, "agents", a.Name, fmt.Sprintf("%x", key[:8]))
	a.Cache = filepath.Join(dir, "cache")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // Marks it as in use.
	if output, err := os.ReadFile(filepath.Join(dir, "version")); err == nil {
		return string(output), nil
	}
	pruneBeside(dir)
	if err := errors.Join(fsutil.RemoveAll(a.Cache), os.Mkdir(a.Cache, 0o700)); err != nil {
		return "", err
	}
	output, err := f.runVersion(ctx)
	if err == nil {
		_, err = a.CheckVersion(output)
	}
	if err != nil {
		return "", err
	}
	return output, renameio.WriteFile(filepath.Join(dir, "version"), []byte(output), 0o600)
}

func pruneBeside(dir string) {
	others, _ := os.ReadDir(filepath.Dir(dir))
	for _, d := range others {
		if info, err := d.Info(); err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = fsutil.RemoveAll(filepath.Join(filepath.Dir(dir), d.Name())) // It only takes up space.
		}
	}
}

// runVersion runs the CLI with no workspace, no network and no credential, so
// that nothing of a project can reach the cache that all projects share.
func (f *facts) runVersion(ctx context.Context) (string, error) {
	j, a := f.withoutImage(), f.job.Agent
	argv, env := a.VersionCommand(a.Install, a.Cache)
	var output string
	err := withBox(ctx, j.State, func(private string) sandbox.Spec {
		return sandbox.Spec{
			Backend: j.Backend, Runtime: j.Runtime, Dir: a.Cache, Private: private, Processes: j.Limits.Processes, Listed: a.ListedFolders(),
			Rules: slices.Concat(j.Outside, []sandbox.Rule{{Path: j.Workspace}, {Path: a.Cache, Access: sandbox.Write}}),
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

func outputOf(ctx context.Context, box *sandbox.Box, argv, env []string) (string, error) {
	text := &headBuffer{}
	streams, err := stdio.Open(nil, nil, nil, text)
	if err != nil {
		return "", err
	}
	defer streams.Close()
	process, err := box.Start(sandbox.Command{Argv: argv, Env: env, Stdin: streams.Stdin, Stdout: streams.Stdout, Stderr: streams.Stderr, Limit: versionWithin})
	if err != nil {
		return "", err
	}
	streams.Start()
	select {
	case <-process.Done():
	case <-ctx.Done():
	}
	exit, err := process.Stop()
	if err != nil {
		return "", err
	}
	<-streams.Drained()
	output := strings.TrimSpace(string(text.kept))
	if exit.Status != 0 {
		return "", fmt.Errorf("status %d: %.300s", exit.Status, output)
	}
	return output, nil
}
