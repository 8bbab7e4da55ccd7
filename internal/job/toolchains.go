package job

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/state"
	"agentflow/sandbox"
)

// Cache returns the project's build cache, or "" if it needs none. Checks have
// one of their own, so that no worker can plant a test result in it.
func (j *Job) Cache(checks bool) string {
	if len(j.Toolchains) == 0 {
		return ""
	}
	project, user := sha256.Sum256([]byte(j.Workspace)), "worker"
	if checks {
		user = "checks"
	}
	return filepath.Join(j.State, state.CachesDir, fmt.Sprintf("%x", project[:8]), user)
}

// AddCache gives spec the build cache, and returns the toolchains' variables.
func (j *Job) AddCache(spec *sandbox.Spec, checks bool) (env []string, err error) {
	cache := j.Cache(checks)
	if cache == "" {
		return nil, nil
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return nil, err
	}
	spec.Rules = append(spec.Rules, sandbox.Rule{Path: cache, Access: sandbox.Write})
	for _, setup := range j.Toolchains {
		if err := setup.Prepare(cache); err != nil {
			return nil, err
		}
		variables := setup.Env
		if checks {
			variables = setup.CheckEnv
		}
		env = append(env, variables(cache)...)
	}
	return env, nil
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
