package facts

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/program"
	"agentflow/internal/job"
)

// env holds the whole environments of the worker and of the checks.
type env struct{ worker, checks []string }

// buildEnv builds both environments from their allow-lists, and adds what the image and the toolchains
// set. The variables that are passed in by name or by flag may be credentials, so the checks do not get them.
func buildEnv(s Settings, flagEnv []string, image *job.Image, t toolchains) env {
	var base []string
	path := searchPath()
	if image != nil && image.Cached != nil {
		base, path = image.Cached.Env, program.PathIn(image.Cached.Env)
	}
	pathVariable := []string{"PATH=" + t.sandboxPath(path)}
	return env{
		worker: job.Overlay(base, workerEnvironment(s, flagEnv), pathVariable),
		checks: job.Overlay(base, environment(slices.Concat(s.Policy.Env, s.Manifest.Variables)), pathVariable),
	}
}

// sandboxPath returns the sandbox's PATH, given the operator's or the image's. The version managers'
// PATH replaces that one. Each toolchain then puts its folders first.
func (t toolchains) sandboxPath(base string) string {
	return strings.Join(append(t.firstOnPath(), cmp.Or(t.versions.Path, base)), ":")
}

// firstOnPath returns the folders that the toolchains put first on PATH. A later toolchain's come earlier.
func (t toolchains) firstOnPath() (folders []string) {
	for _, setup := range t.setups {
		folders = slices.Concat(setup.Path, folders)
	}
	return folders
}

func workerEnvironment(s Settings, flagEnv []string) []string {
	return environment(slices.Concat(s.Policy.Env, s.Manifest.Variables, s.Manifest.Env, flagEnv))
}

// environment returns PATH and the allowed variables. Each entry is NAME=value, or NAME for the operator's value.
func environment(allowed []string) []string {
	values := map[string]string{}
	for _, entry := range allowed {
		name, value, set := strings.Cut(entry, "=")
		if !set {
			value, set = os.LookupEnv(name)
		}
		if set {
			values[name] = name + "=" + value
		}
	}
	values["PATH"] = "PATH=" + searchPath()
	return slices.Sorted(maps.Values(values))
}

// searchPath returns the absolute folders of the operator's PATH. If it has none, as under cron, it returns the usual ones.
func searchPath() string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	if len(folders) == 0 {
		return "/usr/local/bin:/usr/bin:/bin"
	}
	return strings.Join(folders, ":")
}

// checkEnv refuses an --env flag for a variable that the launcher sets itself.
func checkEnv(flagEnv []string) (out finding.List) {
	for _, entry := range flagEnv {
		name, _, _ := strings.Cut(entry, "=")
		if slices.Contains([]string{"", "HOME", "TMPDIR", "PATH", "PWD"}, name) || strings.HasPrefix(name, "AGENTFLOW_") {
			out = append(out, finding.Finding{
				Code:    finding.EnvReserved,
				Problem: fmt.Sprintf("--env: %q is not a variable that can be passed in; the launcher sets HOME, TMPDIR, PATH, PWD and AGENTFLOW_*", name),
				Next:    "leave it out",
			})
		}
	}
	return out
}
