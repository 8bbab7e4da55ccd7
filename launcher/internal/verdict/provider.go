package verdict

import (
	"errors"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/network/broker"
	"agentflow/internal/run/wait"
)

// ProviderIsAtFault reports whether a provider whose requests have been failing for failingFor is why
// the worker ended. The agent must have given up, or have spent at least half of a time limit on those
// failures and still be retrying. sinceLatest is the age of the latest failure.
//
// An agent that finished its turn or crashed is judged by its work.
func (w Worker) ProviderIsAtFault(failingFor, sinceLatest time.Duration) bool {
	if limit, late := errors.AsType[wait.Limit](w.Cause); late {
		return failingFor >= limit.Value/2 && sinceLatest < min(limit.Value/2, broker.RetryGap)
	}
	// A failure predicate may hold because of the exit status with which the agent gave up.
	_, byPredicate := errors.AsType[wait.Failure](w.Cause)
	return w.Agent.Ending == agent.Failed && (w.Cause == nil || byPredicate && w.Exited)
}
