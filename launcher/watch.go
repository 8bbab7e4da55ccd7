package launcher

import (
	"slices"

	"agentflow/internal/job"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/workdir"
	"agentflow/sandbox"
)

// addWatch makes a sandbox hide the secrets that the user saves while the run lasts.
func addWatch(s *session.Session, j *job.Job, spec *sandbox.Spec, use workdir.Purpose) {
	if use == workdir.ForWorker {
		spec.Watch = j.Watch(s.Started)
		return
	}
	// The checks run the worker's code, so what was kept from the worker is kept from them.
	spec.Watch = j.CheckWatch(s.Started)
	saved := s.SavedSecrets
	if spec.Dir == j.Workspace {
		saved = slices.Concat(saved, j.SavedSince(spec.Watch))
	}
	for _, path := range saved {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: path, Access: sandbox.Hidden})
	}
}
