package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/manifest"
	"agentflow/sandbox"
)

// Open finds the workspace: the nearest folder with an agentflow.yaml, or else
// the request's own. A manifest named in the request marks the workspace only
// if it is called agentflow.yaml.
func Open(request Request) (*Project, error) {
	if request.Runtime != "" {
		request.Backend = cmp.Or(request.Backend, sandbox.OCI)
	}
	backendNamed := request.Backend != ""
	request.Backend = cmp.Or(request.Backend, sandbox.Native())
	dir, err := realDir(request.Dir)
	if err != nil {
		return nil, err
	}
	home, err := userDir("HOME", "")
	if err != nil {
		return nil, err
	}
	p := job.Project{Dir: dir}
	if p.Workspace, p.Manifest, err = locate(dir, home.real, request.Manifest); err != nil {
		return nil, err
	}
	state, stateErr := userDir("XDG_STATE_HOME", ".local/state")
	config, configErr := userDir("XDG_CONFIG_HOME", ".config")
	if err := cmp.Or(stateErr, configErr); err != nil {
		return nil, err
	}
	p.State, p.Config = state.real, config.real
	if err := checkWorkspace(p.Workspace, home, state, config); err != nil {
		return nil, err
	}
	if p.Repo, err = git.Discover(p.Workspace); err != nil {
		return nil, err
	}
	return &Project{project: p, request: request, backendNamed: backendNamed}, nil
}

func realDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return fsutil.Canonical(abs)
}

// userDir resolves HOME, or agentflow's folder under an XDG variable.
func userDir(variable, fallback string) (resolved, error) {
	dir := os.Getenv(variable)
	if !filepath.IsAbs(dir) && fallback != "" {
		dir = filepath.Join(os.Getenv("HOME"), fallback)
	}
	if !filepath.IsAbs(dir) {
		return resolved{}, Finding{Code: finding.HomeUnknown, Problem: "HOME is not set to an absolute path", Next: "set HOME"}
	}
	if fallback != "" {
		dir = filepath.Join(dir, "agentflow")
	}
	r := resolve("/", dir)
	return r, r.err
}

func locate(dir, home, named string) (workspace, file string, err error) {
	if named != "" && !filepath.IsAbs(named) {
		named = filepath.Join(dir, named)
	}
	if filepath.Base(named) == manifest.FileName {
		if workspace, err = realDir(filepath.Dir(named)); err != nil {
			return dir, named, nil //nolint:nilerr // Reading it will name the cause.
		}
		return workspace, filepath.Join(workspace, manifest.FileName), nil
	}
	for at := dir; ; at = filepath.Dir(at) {
		file = filepath.Join(at, manifest.FileName)
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
			return at, cmp.Or(named, file), nil
		}
		// Without its manifest a launch would drop the project's hide patterns.
		if _, err := os.Lstat(filepath.Join(at, "agentflow.yml")); err == nil && named == "" {
			return "", "", Finding{
				Code: finding.ManifestMissing, Path: filepath.Join(at, "agentflow.yml"),
				Problem: "the manifest must be called " + manifest.FileName, Next: "rename it, or name it with -f",
			}
		}
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil || !searchable(at, home) {
			return dir, named, nil
		}
	}
}

// searchable keeps the search for a manifest above dir out of shared folders and
// those of a third user.
func searchable(dir, home string) bool {
	var here, above syscall.Stat_t
	parent := filepath.Dir(dir)
	if fsutil.Within(parent, home) || syscall.Stat(dir, &here) != nil || syscall.Stat(parent, &above) != nil {
		return false
	}
	return (int(above.Uid) == os.Geteuid() || above.Uid == here.Uid) && above.Mode&syscall.S_ISVTX == 0
}

func checkWorkspace(workspace string, home, state, config resolved) error {
	refuse := func(problem, next string) error {
		return finding.List{{Code: finding.WorkspaceUnsafe, Problem: fmt.Sprintf("the workspace %q %s", workspace, problem), Next: next}}
	}
	switch {
	case fsutil.Within(workspace, home.real):
		return refuse("is or contains HOME", "change to a project's own folder")
	case reserved(workspace):
		return refuse("is a folder that the sandbox replaces with its own", "change to a project's own folder")
	}
	for _, own := range []resolved{state, config} {
		for _, p := range append(own.links, own.real) {
			if fsutil.Within(workspace, p) {
				return refuse(fmt.Sprintf("holds agentflow's own folder %q", p), "set XDG_STATE_HOME and XDG_CONFIG_HOME to folders outside it")
			}
		}
		if fsutil.Within(own.real, workspace) && !fsutil.Within(own.real+"/worktrees", filepath.Dir(workspace)) {
			return refuse("is inside agentflow's own folder", "change to a project's own folder")
		}
	}
	return nil
}

// reserved reports whether showing the host's p would replace a private folder.
func reserved(p string) bool {
	switch p {
	case "/", "/tmp", "/private", "/private/tmp", "/run", "/dev", "/dev/shm":
		return true
	}
	return fsutil.WithinAny([]string{"/proc", "/run/agentflow"}, p) || fsutil.Within("/dev", p) && !fsutil.Within("/dev/shm", p)
}
