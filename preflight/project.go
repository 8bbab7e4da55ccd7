package preflight

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/manifest"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// A Project is a workspace, with the request that was made in it.
type Project struct {
	project job.Project
	flags   facts.Flags
}

// Workspace returns the real path of the project's root.
func (p *Project) Workspace() string { return p.project.Workspace }

// Manifest returns the path of the manifest in use, or "" if there is none.
func (p *Project) Manifest() string { return p.project.Manifest }

// ConfigDir returns the operator's private folder for settings and consent.
func (p *Project) ConfigDir() string { return p.project.Config }

// StateDir returns the operator's private folder for runs, copies and quarantine.
func (p *Project) StateDir() string { return p.project.State }

// StateDir returns the same folder as [Project.StateDir], for a command that needs no project.
func StateDir() (string, error) {
	state, err := userDir("XDG_STATE_HOME", ".local/state")
	return state.Real, err
}

// Open finds the workspace, which is the nearest folder with an agentflow.yaml, or else
// the request's Dir. A manifest that the request names marks the workspace only
// if it is called agentflow.yaml or agentflow.yml.
func Open(request Request) (*Project, error) {
	dir, err := realDir(request.Dir)
	if err != nil {
		return nil, err
	}
	home, err := userDir("HOME", "")
	if err != nil {
		return nil, err
	}
	p := job.Project{Dir: dir}
	if p.Workspace, p.Manifest, err = locate(dir, home.Real, request.Manifest); err != nil {
		return nil, err
	}
	state, stateErr := userDir("XDG_STATE_HOME", ".local/state")
	config, configErr := userDir("XDG_CONFIG_HOME", ".config")
	if err := cmp.Or(stateErr, configErr); err != nil {
		return nil, err
	}
	p.State, p.Config = state.Real, config.Real
	if err := checkWorkspace(p.Workspace, home, state, config); err != nil {
		return nil, err
	}
	if p.Repo, err = git.Discover(p.Workspace); err != nil {
		return nil, err
	}
	return &Project{project: p, flags: request.flags()}, nil
}

// flags returns the request without its folder and manifest, and with its back end decided.
func (r Request) flags() facts.Flags {
	if r.Runtime != "" {
		r.Backend = cmp.Or(r.Backend, sandbox.OCI)
	}
	return facts.Flags{
		Command: r.Command, Write: r.Write, Read: r.Read, Env: r.Env, AllowHosts: r.AllowHosts,
		Provider: r.Provider, Model: r.Model, NoChecks: r.NoChecks, ChecksOnly: r.ChecksOnly,
		LocalServers: r.LocalServers, Wait: r.Wait, Runtime: r.Runtime,
		Backend: cmp.Or(r.Backend, sandbox.Native()), BackendNamed: r.Backend != "",
	}
}

func realDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return fsutil.Canonical(abs)
}

// userDir resolves HOME, or agentflow's folder under an XDG variable.
func userDir(variable, fallback string) (paths.Resolved, error) {
	dir := os.Getenv(variable)
	if !filepath.IsAbs(dir) && fallback != "" {
		dir = filepath.Join(os.Getenv("HOME"), fallback)
	}
	if !filepath.IsAbs(dir) {
		return paths.Resolved{}, Finding{Code: finding.HomeUnknown, Problem: "HOME is not set to an absolute path", Next: "set HOME"}
	}
	if fallback != "" {
		dir = filepath.Join(dir, "agentflow")
	}
	r := paths.Resolve("/", dir)
	return r, r.Err
}

// locate returns the workspace and its manifest, which is "" if there is none. It searches upwards
// from dir, and stops at the top of a repository. named is the manifest that the operator named, or "".
func locate(dir, home, named string) (workspace, file string, err error) {
	if named != "" && !filepath.IsAbs(named) {
		named = filepath.Join(dir, named)
	}
	if slices.Contains(manifest.Candidates(filepath.Dir(named)), filepath.Clean(named)) {
		if workspace, err = realDir(filepath.Dir(named)); err != nil {
			return dir, named, nil //nolint:nilerr // Reading it will name the cause.
		}
		return workspace, filepath.Join(workspace, filepath.Base(named)), nil
	}
	for at := dir; ; at = filepath.Dir(at) {
		if file, err = manifest.Find(at); err != nil && named == "" {
			return "", "", err
		} else if file != "" || err != nil {
			return at, cmp.Or(named, file), nil
		}
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil || !searchable(at, home) {
			return dir, named, nil
		}
	}
}

// searchable reports whether the search for a manifest may go on to dir's parent. It may not
// enter HOME or a folder above HOME, a shared folder such as /tmp, or a third user's folder.
func searchable(dir, home string) bool {
	var here, above syscall.Stat_t
	parent := filepath.Dir(dir)
	if fsutil.Within(parent, home) || syscall.Stat(dir, &here) != nil || syscall.Stat(parent, &above) != nil {
		return false
	}
	return (int(above.Uid) == os.Geteuid() || above.Uid == here.Uid) && above.Mode&syscall.S_ISVTX == 0
}

// checkWorkspace refuses a workspace that holds HOME, or overlaps a folder of the sandbox's or of agentflow's own.
func checkWorkspace(workspace string, home, state, config paths.Resolved) error {
	refuse := func(problem, next string) error {
		return finding.List{{Code: finding.WorkspaceUnsafe, Problem: fmt.Sprintf("the workspace %q %s", workspace, problem), Next: next}}
	}
	switch {
	case fsutil.Within(workspace, home.Real):
		return refuse("is or contains HOME", "change to a project's own folder")
	case paths.Reserved(workspace):
		return refuse("is a folder that the sandbox replaces with its own", "change to a project's own folder")
	}
	for _, own := range []paths.Resolved{state, config} {
		for _, p := range append(own.Links, own.Real) {
			if fsutil.Within(workspace, p) {
				return refuse(fmt.Sprintf("holds agentflow's own folder %q", p), "set XDG_STATE_HOME and XDG_CONFIG_HOME to folders outside it")
			}
		}
		if fsutil.Within(own.Real, workspace) && !fsutil.Within(own.Real+"/worktrees", filepath.Dir(workspace)) {
			return refuse("is inside agentflow's own folder", "change to a project's own folder")
		}
	}
	return nil
}
