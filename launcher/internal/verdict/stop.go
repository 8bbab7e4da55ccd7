package verdict

import (
	"cmp"
	"context"
	"errors"
	"time"

	"agentflow/internal/base/strictyaml"
	"agentflow/internal/base/ui"
	"agentflow/internal/network/broker"
	"agentflow/internal/run"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// ErrClaimLost means that a task is no longer in progress under this run's claim.
var ErrClaimLost = errors.New("the claim on the task was lost")

// A LeaseLapse is the cause when the tracker has failed for so long that the claim may have expired.
type LeaseLapse struct{ Err error }

const leaseLapsed = "the claim on the task could not be renewed"

func (l LeaseLapse) Error() string { return leaseLapsed + ": " + ui.FirstLine(l.Err.Error()) }

// A BrokerStop is the cause when the broker ends a run.
type BrokerStop struct{ broker.Stop }

func (s BrokerStop) Error() string { return s.Cause + ": " + s.Detail }

// StoppedBy returns the verdict on a run that cause has ended early. who names
// what was running, such as "the worker".
func StoppedBy(cause error, who, runID string) Verdict {
	if limit, ok := errors.AsType[wait.Limit](cause); ok {
		text := limit.AsFailure()
		return stopped(who+" "+text.Reason, text.Detail, "find out why, or allow longer with --"+limit.Name+" or wait."+limit.Name)
	}
	if failure, ok := errors.AsType[wait.Failure](cause); ok {
		return Failed(failure.Reason, failure.Detail, SeeLog(runID))
	}
	if stop, ok := errors.AsType[BrokerStop](cause); ok {
		v := stop.verdict()
		v.Provider = broker.ByProvider(stop.Cause)
		return v
	}
	if lapse, ok := errors.AsType[LeaseLapse](cause); ok {
		return withoutClaim(leaseLapsed, ui.FirstLine(lapse.Err.Error()), "make the tracker reachable again")
	}
	switch {
	case errors.Is(cause, ErrClaimLost):
		v := withoutClaim(cause.Error(), "", "see who holds the task now")
		v.ClaimLost = true
		return v
	case errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		return interrupted()
	}
	return Failed(who+" could not be run", ui.FirstLine(cause.Error()), "remove that cause and launch again")
}

func withoutClaim(headline, detail, next string) Verdict {
	v := stopped(headline, detail, next+"; the work so far is kept")
	v.ExitStatus = exitFailed
	return v
}

func (s BrokerStop) verdict() Verdict {
	switch s.Cause {
	case broker.KeyRejected:
		return Failed("the key was rejected", s.Detail, "set a valid key, or sign in again")
	case broker.LoginFailed:
		return Failed("the stored login cannot be used", s.Detail, cmp.Or(s.Next, "sign in again"))
	case broker.Challenged:
		return Failed("the provider's firewall sent a challenge page, which only a browser can pass", s.Detail,
			"try later, use an API key, or pass the login to the worker as docs/providers.md describes")
	case broker.Unavailable:
		return stopped("the provider is unavailable", s.Detail, "wait until the provider and the network work again")
	case broker.UsageLimit:
		next := "wait until the provider's limit has passed, or add credit"
		if !s.RetryAt.IsZero() {
			next = "retry after " + s.RetryAt.UTC().Format(time.RFC3339)
		}
		return stopped("the provider's usage limit was reached", s.Detail, next)
	}
	return stopped("the budget of "+s.Cause+" is used up", s.Detail, "see whether the agent was going in circles, or raise budget."+s.Cause)
}

// limitExceeded returns the verdict on a command that one of the policy's limits has ended.
func limitExceeded(limits run.Limits, which sandbox.Limit, who string) Verdict {
	reason := " was killed for exceeding the limit on processes"
	switch which {
	case sandbox.LimitDisk:
		return stopped(who+" was stopped because the disk was about to be full", "", "free some space, and launch again")
	case sandbox.LimitSecret:
		return stopped(who+" was stopped because a file that was saved during the run could not be kept from it", "", "launch again")
	case sandbox.LimitMemory:
		reason = " was killed for exceeding the memory limit of " + strictyaml.FormatSize(limits.Memory) + ", which counts files in /tmp and HOME too"
	case sandbox.LimitFileSize:
		reason = " failed at the file size limit of " + strictyaml.FormatSize(limits.FileSize)
	default:
		which = sandbox.LimitProcesses
	}
	return stopped(who+reason, "", "raise limits."+string(which)+" in a policy file if it needs more")
}
