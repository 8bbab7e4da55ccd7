package launcher

import (
	"slices"

	"agentflow/launcher/internal/session"
)

// A session learns only the secrets that its worker holds. To refuse a report or a commit for any
// other secret would confirm the worker's guess.

// learnPassedSecrets gives the session the secrets among the variables that are passed to the worker.
func learnPassedSecrets(s *session.Session, p plan) {
	j := p.Job
	passed := slices.DeleteFunc(slices.Clone(j.WorkerEnv), func(entry string) bool { return slices.Contains(j.Variables, entry) })
	if j.Image != nil && j.Image.Cached != nil {
		passed = slices.DeleteFunc(passed, func(entry string) bool { return slices.Contains(j.Image.Cached.Env, entry) })
	}
	s.SetSecrets(s.Secrets.WithPassed(passed, j.Workspace, j.State, p.Task))
}

// learnOwnSecrets adds the broker's token to the session's secrets, which are then complete. It saves
// their fingerprints, unless the worker can leave recovery neither a file nor a task.
func (w *workerBox) learnOwnSecrets() error {
	if w.agent != nil {
		w.s.SetSecrets(w.s.Secrets.With("this run's token", w.agent.token))
	}
	if w.plan.task == nil && len(w.layout.Place.Write) == 0 {
		return nil
	}
	return w.s.SaveFingerprints()
}
