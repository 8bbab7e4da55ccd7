package preflight

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
)

// gatherEnv builds both environments from their allow-lists. The manifest's and
// the operator's variables may be credentials, so checks do not get them.
func (f *facts) gatherEnv(j *job.Job) {
	j.CheckEnv = environment(f.policy.Env)
	j.WorkerEnv = environment(slices.Concat(f.policy.Env, f.manifest.Env, f.request.Env))
}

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

// searchPath is the operator's PATH, or a usual one under cron and the like.
func searchPath() string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	if len(folders) == 0 {
		return "/usr/local/bin:/usr/bin:/bin"
	}
	return strings.Join(folders, ":")
}

func checkEnv(f *facts) (out finding.List) {
	for _, entry := range f.request.Env {
		name, _, _ := strings.Cut(entry, "=")
		if slices.Contains([]string{"", "HOME", "TMPDIR", "PATH", "PWD"}, name) || strings.HasPrefix(name, "AGENTFLOW_") {
			out = append(out, Finding{
				Code: finding.EnvReserved, Problem: fmt.Sprintf("--env: %q is not a variable that can be passed in; the launcher sets HOME, TMPDIR, PATH, PWD and AGENTFLOW_*", name),
				Next: "leave it out",
			})
		}
	}
	return out
}
