package verdict

import (
	"errors"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/run/wait"
)

// ProviderIsAtFault reports whether a provider whose requests have been failing for this long is why
// the worker ended. The agent must have given up, or have spent at least half of a time limit on those
// failures. An agent that finished its turn or crashed is judged by its work.
func (w Worker) ProviderIsAtFault(failingFor time.Duration) bool {
	if limit, late := errors.AsType[wait.Limit](w.Cause); late {
		return failingFor >= limit.Value/2
	}
	// A failure predicate may hold because of the exit status with which the agent gave up.
	_, byPredicate := errors.AsType[wait.Failure](w.Cause)
	return w.Agent.Ending == agent.Failed && (w.Cause == nil || byPredicate && w.Exited)
}
