package job

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/sandbox"
)

// AddCache gives spec the project's build cache, and returns the toolchains'
// variables. Checks have a cache of their own, so that no worker can plant a
// test result in it.
func (j *Job) AddCache(spec *sandbox.Spec, checks bool) (env []string, err error) {
	if len(j.Toolchains) == 0 {
		return nil, nil
	}
	project := sha256.Sum256([]byte(j.Workspace))
	cache := filepath.Join(j.State, "caches", fmt.Sprintf("%x", project[:8]), "worker")
	if checks {
		cache = filepath.Join(filepath.Dir(cache), "checks")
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

// Overlay merges environments, of which the later win.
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
