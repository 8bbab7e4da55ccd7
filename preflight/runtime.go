package preflight

import (
	"agentflow/internal/job"
	"agentflow/internal/ociruntime"
)

// gatherRuntime reports false if the runtime cannot be used, since no other
// may stand in for it.
func (f *facts) gatherRuntime(j *job.Job) bool {
	if f.ci {
		return true
	}
	// What a clone brings is no more the operator's beside the workspace than in it.
	checkout := j.Workspace
	if j.Repo != nil {
		checkout = j.Repo.Top
	}
	var err error
	j.Runtime, err = ociruntime.For(j.Backend, f.request.Runtime, checkout)
	return !f.fail(err)
}
