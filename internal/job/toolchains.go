package job

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/toolchain"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

// Cache returns the build cache of the project's workers, or "" if they need none. Checks never see it.
func (j *Job) Cache() string {
	if len(j.Toolchains) == 0 {
		return ""
	}
	return j.caches() + "/worker"
}

// caches returns the folder of the project's caches. They may hold private packages, so a clone
// of another repository at the same path gets another folder.
func (j *Job) caches() string {
	project := j.Workspace
	if j.Repo != nil {
		project += j.Repo.Origin()
	}
	return filepath.Join(j.State, state.CachesDir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(project))))
}

// lockRoots returns the folders whose lock files count for a sandbox that starts in dir. A worktree
// may have newer lock files than the checkout, and lacks those that Git ignores.
func (j *Job) lockRoots(dir string) []string {
	roots := []string{j.Workspace}
	for _, rel := range j.RepoReads {
		roots = append(roots, filepath.Join(j.Repo.Top, rel))
	}
	if !fsutil.Within(j.Workspace, dir) {
		roots = append(roots, dir)
	}
	return roots
}

// AddCache gives a worker's spec the build cache and the project's packages, and returns the toolchains' variables.
func (j *Job) AddCache(spec *sandbox.Spec) (env []string, err error) {
	cache := j.Cache()
	if cache == "" {
		return nil, nil
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return nil, err
	}
	spec.Rules = append(spec.Rules, sandbox.Rule{Path: cache, Access: sandbox.Write})
	for _, setup := range j.Toolchains {
		dirs := toolchain.Dirs{Cache: cache, Root: spec.Dir}
		if dirs.Packages, err = j.packages(setup, spec.Dir); err != nil {
			return nil, err
		}
		j.showPackages(spec, setup, dirs)
		if err := setup.Prepare(dirs); err != nil {
			return nil, err
		}
		env = append(env, setup.Env(dirs)...)
	}
	redirects, err := j.redirectCheckout(spec)
	return append(env, redirects...), err
}

// ToolchainFiles returns the contents of the checkout's files that the toolchains need in a worktree at root.
func (j *Job) ToolchainFiles(root string) map[string]string {
	place := &Place{Boundary: workspace.Boundary{Survey: &workspace.Survey{Root: root}}}
	root = sandbox.Spec{Backend: j.Backend, Aliased: j.aliased(place)}.PathInside(root)
	files := map[string]string{}
	for _, setup := range j.Toolchains {
		if setup.Lend != nil {
			maps.Copy(files, setup.Lend(root))
		}
	}
	maps.DeleteFunc(files, func(rel, _ string) bool { return Under(j.Place.Hidden, rel) != "" })
	return files
}

// packages returns the copy of a toolchain's packages for a sandbox that starts in dir, or "".
func (j *Job) packages(setup toolchain.Setup, dir string) (string, error) {
	caches := j.caches()
	if setup.SharesPackages {
		caches = filepath.Join(filepath.Dir(caches), "shared")
	}
	return setup.Packages(caches+"/packages", j.lockRoots(dir)...)
}

// showPackages makes the copy of a toolchain's packages readable, where its tools look for it.
func (j *Job) showPackages(spec *sandbox.Spec, setup toolchain.Setup, d toolchain.Dirs) {
	switch {
	case d.Packages == "":
	case setup.PackagesAt == "":
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: d.Packages, Access: sandbox.Read})
	case j.Backend.Mounts():
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: setup.PackagesAt, Access: sandbox.Read, Source: d.Packages})
	default:
		// Without mounts, the originals of the copied files are shown.
		copied, _ := os.ReadDir(d.Packages) // What cannot be listed is not shown.
		for _, file := range copied {
			spec.Rules = append(spec.Rules, sandbox.Rule{Path: filepath.Join(setup.PackagesAt, file.Name()), Access: sandbox.Read})
		}
	}
}

// Overlay merges environments. A later value of a variable replaces an earlier one.
func Overlay(envs ...[]string) []string {
	byName := map[string]string{}
	for _, variable := range slices.Concat(envs...) {
		name, _, _ := strings.Cut(variable, "=")
		byName[name] = variable
	}
	return slices.Sorted(maps.Values(byName))
}

// Lookup returns the value of a variable in env, or "".
func Lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}
