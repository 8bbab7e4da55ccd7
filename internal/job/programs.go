package job

import (
	"errors"
	"fmt"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/program"
	"agentflow/sandbox"
)

// Unrunnable asks a sandbox which of the job's programs cannot be run in it.
func (j *Job) Unrunnable(box *sandbox.Box) finding.List {
	failed, err := box.Lookup(j.Programs, j.WorkerEnv)
	findings := finding.From(err)
	for _, e := range failed {
		findings = append(findings, j.Explain(e))
	}
	return findings
}

// Explain turns a program that cannot be run inside into a finding.
func (j *Job) Explain(e *sandbox.ProgramError) finding.Finding {
	if j.Image != nil {
		return j.explainInImage(e)
	}
	f := finding.Finding{Code: finding.RequirementUnrunnable, Problem: e.Error(), Next: "install it on PATH, or make it executable"}
	var files []string
	onHost := program.Walk(e.Name, filepath.Join(j.Workspace, j.Start), program.PathIn(j.WorkerEnv), func(_, file string, _ int) {
		if resolved, err := filepath.EvalSymlinks(file); err == nil {
			files = append(files, resolved)
		}
	})
	notFound := e.NotFound
	switch {
	case onHost == nil:
		f.Problem += fmt.Sprintf("; on the host it runs from %q", files)
		f.Next = "make sure that no hide pattern covers it, and add what is missing to read or --read; a task's worktree holds only committed files"
	case notFound && !errors.Is(onHost, program.ErrNotFound):
		// A file that cannot run is not shown inside, so only the host knows why.
		f.Problem, notFound = fmt.Sprintf("%q cannot be run: %v", e.Name, onHost), false
	}
	if len(j.Command) > 0 && e.Name == j.Command[0] {
		f.Code = finding.CommandUnrunnable
		if notFound {
			f.Code = finding.CommandNotFound
		}
	}
	return f
}
