package workdir

import (
	"agentflow/internal/base/commitmsg"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
)

// workMessage returns the message of the commit that holds the worker's changes.
func (w *onBranch) workMessage() string {
	t := w.request.Task
	fields := commitmsg.Fields{Task: t.ID, Type: t.Graph.Task.Type, Title: t.Title}
	if report := w.s.Result.Report; report != nil {
		fields.Summary = report.Summary
	}
	return runMessage(w.s, w.branch.Template(), fields)
}

// runMessage returns the message of a commit that a writer's run makes.
func runMessage(s *session.Session, template string, f commitmsg.Fields) string {
	return worktree.RunMessage(template, redactFields(s, f), s.Journal.ID)
}

// redactFields must come before the template, which wraps lines and so could split a secret.
func redactFields(s *session.Session, f commitmsg.Fields) commitmsg.Fields {
	f.Title, f.Summary = s.Secrets.Known.Redact(f.Title), s.Secrets.Withhold(f.Summary)
	return f
}
