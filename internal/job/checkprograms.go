package job

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/program"
	"agentflow/internal/base/shell"
	"agentflow/internal/base/ui"
	"agentflow/sandbox"
)

// UnstartableChecks asks a sandbox for the program with which each check begins, so that no agent
// is paid for work that could not be checked. It leaves out a program that the work or an earlier
// check may provide.
func (j *Job) UnstartableChecks(box *sandbox.Box) (found finding.List) {
	for i, check := range j.Checks {
		name := shell.FirstProgram(check)
		if name == "" || strings.Contains(name, "/") || i > 0 && len(j.Network) > 0 {
			continue
		}
		missing, err := box.Lookup([]string{name}, j.CheckEnv)
		found = append(found, finding.From(err)...)
		if len(missing) > 0 && !j.searchesWritePaths() {
			found = append(found, j.ExplainCheckProgram(check, missing[0]))
		}
	}
	return found
}

// searchesWritePaths reports whether a worker could put a program on the checks' PATH.
func (j *Job) searchesWritePaths() bool {
	return slices.ContainsFunc(filepath.SplitList(program.PathIn(j.CheckEnv)), func(dir string) bool {
		rel, inside := strings.CutPrefix(dir, j.Workspace+"/")
		return inside && j.Place.Writable(rel)
	})
}

// ExplainCheckProgram turns a program that a check needs, and that cannot be run inside, into a finding.
func (j *Job) ExplainCheckProgram(check string, e *sandbox.ProgramError) finding.Finding {
	f := finding.Finding{Code: finding.CheckUnstartable, Problem: fmt.Sprintf("the check `%s` cannot start: %v", check, e)}
	findOnHost := func(dir, path string) bool {
		return program.Walk(e.Name, dir, path, func(string, string, int) {}) == nil
	}
	switch {
	case j.Image != nil:
		f.Next = "use an image that has it, or correct the check"
	case findOnHost(j.Workspace, j.Workspace+"/node_modules/.bin:"+j.Workspace+"/.venv/bin"):
		f.Next = "add node or python to toolchains, and start the program as your project does, such as through `npm test`"
	case findOnHost(j.Workspace, program.PathIn(j.CheckEnv)):
		f.Next = "add to the manifest: requires: [" + ui.Word(e.Name) + "]; then run: agentflow trust"
	default:
		f.Next = "install it, or the project's dependencies if it is one of them; or correct the check"
	}
	return f
}
