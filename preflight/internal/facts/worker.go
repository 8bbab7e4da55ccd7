package facts

import (
	"cmp"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/task"
	"agentflow/internal/toolchain"
	"agentflow/manifest"
)

// A worker is what a launch runs, and in which role.
type worker struct {
	role  task.Role
	class string
	// command is empty if there is nothing to run, or if the agent's CLI was not found.
	command []string
	// byOperator is set if the command comes from the command line.
	byOperator bool
	// agentFile is the agent's CLI, or "".
	agentFile string
	// start is the working folder, relative to the workspace.
	start string
	// requires are the programs that the manifest requires.
	requires []string
	checks   []string
}

// describeWorker combines the manifest, the command line and the task, which may be nil.
func describeWorker(s Settings, command []string, t *Task, a agentCLI) worker {
	m := s.Manifest
	w := worker{
		role: task.Role(m.Role), class: cmp.Or(m.Class, s.StageName(), "none"), start: ".",
		requires: requiredPrograms(m),
	}
	switch {
	case len(command) > 0:
		w.command, w.byOperator = command, true
	case a.installed:
		w.command, w.agentFile = []string{a.cli.Install.File}, a.cli.Install.File
	case !a.chosen():
		w.command = m.Command
	}
	if t != nil {
		if role := task.Role(t.ReadOnly); role != "" && !role.Traits().Writes {
			w.role = role
		}
	} else if rel, inside := fsutil.Rel(s.Project.Workspace, s.Project.Dir); inside && w.byOperator {
		w.start = rel
	}
	// A role that changes nothing has nothing for the checks to prove.
	if w.role.Traits().RunsChecks {
		w.checks = m.Checks
	}
	return w
}

func requiredPrograms(m *manifest.Manifest) []string {
	return slices.DeleteFunc(slices.Clone(m.Requires), IsCapability)
}

// listPrograms returns the programs that must run inside the sandbox. The worker's own comes first.
func listPrograms(w worker, image *job.Image, servers []string, setups []toolchain.Setup) []string {
	programs := slices.Concat(w.command[:min(1, len(w.command))], w.requires)
	if image != nil && len(w.checks) > 0 {
		programs = append(programs, "/bin/sh") // Checks need a shell, which an image may lack.
	}
	programs = append(programs, servers...)
	for _, setup := range setups {
		programs = append(programs, setup.Programs...)
	}
	return Distinct(programs)
}
