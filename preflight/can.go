package preflight

import (
	"context"

	"agentflow/preflight/internal/access"
)

// The actions that can be asked about.
const (
	CanRead    = access.CanRead
	CanWrite   = access.CanWrite
	CanConnect = access.CanConnect
)

type (
	// A Question asks whether a worker could do one thing. Make one with [Ask].
	Question = access.Question
	// An Answer says whether the action is Allowed, which Rule decides that, and which Fixes would allow it.
	Answer = access.Answer
	// A Rule is the setting or built-in rule that decides an Answer.
	Rule = access.Rule
	// A Fix is one change, to the flags or to the manifest, that would allow the action.
	Fix = access.Fix
)

// Ask returns a question for [Project.Can]. The target is a path or, for CanConnect,
// a host or a URL. Ask checks only the form of its arguments.
func Ask(action, target string) (Question, error) { return access.Ask(action, target) }

// Can answers a question about the worker of a launch in the user's checkout. If
// stage is not empty, the answer is for a task of that stage. Can opens no sandbox
// and uses no network. If the manifest's grants would be refused, there is no
// answer and the error says why.
func (p *Project) Can(ctx context.Context, stage string, q Question) (*Answer, error) {
	return access.Can(ctx, p.project, p.flags, stage, q)
}
