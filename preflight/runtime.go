package preflight

import (
	"agentflow/internal/job"
	"agentflow/internal/oci/ociruntime"
)

// gatherRuntime reports false if the runtime cannot be used, since no other
// may stand in for it.
func (f *facts) gatherRuntime(j *job.Job) bool {
	if f.ci {
		return true
	}
	var err error
	j.Runtime, err = ociruntime.For(j.Backend, f.request.Runtime, j.Workspace)
	return !f.fail(err)
}
