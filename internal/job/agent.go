package job

import "agentflow/internal/provider"

// An Agent is the checked CLI of a provider.
type Agent struct {
	*provider.Adapter
	Name, Model, Version string
	Install              provider.Install
	// Login is nil if the operator passes a credential in, with no broker.
	Login *provider.Login
	// Cache holds what the CLI unpacks. No worker can write to it.
	Cache string
	// Instructions is the text of the project's AGENTS.md.
	Instructions     string
	Requests, Tokens int64
}
