package job

import (
	"agentflow/internal/agent"
	"agentflow/internal/agent/instructions"
)

// An Agent is the checked CLI of a provider.
type Agent struct {
	*agent.Adapter
	Name, Model, Version string
	Install              agent.Install
	// Settings are the operator's own for this CLI.
	Settings *agent.Settings
	// Login is nil if the operator passes a credential to the worker. No broker is used then.
	Login *agent.Login
	// Cache holds what the CLI unpacks. No worker can write to it.
	Cache string
	// Instructions is the text of the project's AGENTS.md and the like.
	Instructions     instructions.Set
	Requests, Tokens int64
}
