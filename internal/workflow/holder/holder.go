// Package holder finds out what this machine knows of the run that has claimed a task.
package holder

import (
	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
)

// A Run is the run that has claimed a task. It is zero if no run has.
type Run struct {
	ID string
	// Local is set if the run's record is on this machine, and Live if its launcher still runs.
	Local, Live bool
}

// Find looks in stateDir for the run that has claimed t.
func Find(stateDir string, t task.Task) (Run, error) {
	_, id := runid.SplitActor(t.Assignee)
	if t.Status != task.InProgress || id == "" {
		return Run{}, nil
	}
	live, err := run.Live(stateDir, id)
	if err != nil {
		return Run{ID: id}, err
	}
	past, err := run.Open(stateDir, id)
	if finding.Has(err, finding.RunNotFound) {
		return Run{ID: id}, nil
	}
	local := err == nil && past.Task == t.ID
	return Run{ID: id, Local: local, Live: local && live}, err
}
