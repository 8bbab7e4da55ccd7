package facts

import (
	"agentflow/internal/agent/instructions"
	"agentflow/internal/workspace"
)

// readInstructions returns the project's instructions for an agent, from the files that the survey
// does not hide.
func readInstructions(agentName string, survey *workspace.Survey) (instructions.Set, error) {
	return instructions.Read(agentName, instructions.Project{Root: survey.Root, Hidden: survey.Hidden, Controls: survey.Controls})
}
