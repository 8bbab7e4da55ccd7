package facts

import (
	"agentflow/internal/agent/instructions"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

// readInstructions returns the project's instructions for an agent, from the files that the survey
// does not hide.
func readInstructions(agentName string, survey *workspace.Survey) (instructions.Set, error) {
	return instructions.Read(agentName, instructions.Project{Root: survey.Root, Hidden: survey.Hidden, Controls: survey.Controls})
}

// addInstructions gives the agent its instructions. In a folder of a monorepo they include those of
// the folders above, as far as the worker may read them. So the rules for what is outside the
// workspace must be complete.
func (f *Facts) addInstructions() (err error) {
	if !f.agent.installed {
		return nil
	}
	survey := f.Boundary.survey
	project := instructions.Project{Root: survey.Root, Hidden: survey.Hidden, Controls: survey.Controls}
	if repo := f.Settings.Project.Repo; repo != nil {
		project.Top, project.Shown = repo.Top, func(file string) bool { return shownBy(f.outside.rules, file) }
	}
	f.agent.cli.Instructions, err = instructions.Read(f.agent.cli.Name, project)
	return err
}

// shownBy reports whether the deepest of the rules about file lets a worker read it. A rule that
// hides wins a tie, and ignores case.
func shownBy(rules []sandbox.Rule, file string) bool {
	var shown, hidden int
	for _, rule := range rules {
		if rule.Access == sandbox.Hidden && fsutil.Within(fsutil.Fold(rule.Path), fsutil.Fold(file)) {
			hidden = max(hidden, len(rule.Path))
		} else if fsutil.Within(rule.Path, file) {
			shown = max(shown, len(rule.Path))
		}
	}
	return shown > hidden
}
