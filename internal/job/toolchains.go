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
		dirs := toolchain.Dirs{Cache: cache}
		if dirs.Packages, err = j.packages(setup, spec.Dir); err != nil {
			return nil, err
		}
		showPackages(spec, dirs)
		if err := setup.Prepare(dirs); err != nil {
			return nil, err
		}
		env = append(env, setup.Env(dirs)...)
	}
	return env, nil
}

// packages returns the copy of a toolchain's packages for a sandbox that starts in dir, or "".
func (j *Job) packages(setup toolchain.Setup, dir string) (string, error) {
	return setup.Packages(j.caches()+"/packages", j.lockRoots(dir)...)
}

func showPackages(spec *sandbox.Spec, d toolchain.Dirs) {
	if d.Packages != "" {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: d.Packages, Access: sandbox.Read})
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
