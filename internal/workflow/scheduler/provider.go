package scheduler

import (
	"context"
	"fmt"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/network/broker"
	"agentflow/launcher"
)

const (
	// maxUnanswered is the number of runs in a row with no answer from the model that stops a pull.
	maxUnanswered = 3
	// longestLoginWait is how long a pull waits for a person to renew a login.
	longestLoginWait = time.Hour
)

// needsAPerson reports whether the provider refused a run in a way that no pause can cure.
func needsAPerson(u *launcher.Usage) bool {
	return u != nil && (u.Stop == broker.KeyRejected || u.Stop == broker.LoginFailed || u.Stop == broker.Challenged)
}

// unanswered reports whether an agent's run got no answer from its model. Without the broker, only the
// agent can say so.
func unanswered(r launcher.Result) bool {
	if r.Usage != nil {
		return r.Usage.Unanswered
	}
	return r.Agent.Ending == agent.Failed && r.Agent.Tokens == launcher.Tokens{} && r.Agent.Message == ""
}

// noteAnswer stops the pull after maxUnanswered runs in a row with no answer, whatever the cause. So an
// error that agentflow does not know cannot park the whole queue.
func (p *puller) noteAnswer(e jobResult) {
	switch r := e.run.Result; {
	case r.Agent == nil:
	case !unanswered(r):
		p.unanswered = 0
	case p.repeatsPause(e):
	default:
		p.unanswered++
		if p.unanswered >= maxUnanswered && p.failure == nil {
			p.stopped, p.failure = true, finding.Finding{
				Code:    finding.ProviderUnanswered,
				Problem: fmt.Sprintf("%d runs in a row got no answer from the model of %s; the last: %s", p.unanswered, r.Agent.Provider, r.Reason),
				Next:    "see that " + r.Agent.Provider + " works by itself, with the same login and model; then pull again",
			}
		}
	}
}

// warnOfExpiry names a login that will end while the pull may still be at work.
func (p *puller) warnOfExpiry(ctx context.Context) {
	if p.Once {
		return // The launch warns if the login ends before its own deadline.
	}
	for _, f := range p.Machine.CheckLoginLasts(ctx, p.Stage) {
		p.warn(f)
	}
}

// awaitsLogin reports whether the pull waits for the stored login to be renewed, and does not stop,
// after e has ended it. A pull that is refused at its start does not wait, since a person is still there.
func (p *puller) awaitsLogin(ctx context.Context, e jobResult) bool {
	cut := e.run.Usage != nil && e.run.Usage.Stop == broker.LoginFailed
	refused := p.hasRun && finding.Has(finding.List(e.run.Findings), finding.LoginExpired)
	switch {
	case p.Once, !cut && !refused:
		return false
	case p.loginLost != nil:
		return true // Another job met the same expiry.
	case !p.loginHasExpired(ctx):
		return false
	}
	p.loginLost, p.loginDeadline = &e.run, time.Now().Add(longestLoginWait)
	p.Observer.Notice(fmt.Sprintf("waiting until %s for the login to be renewed", stamp(p.loginDeadline)))
	p.alert(ctx, Stuck, e.run)
	return true
}

// checkLogin reads an expired login again. It returns when to do so next, or zero if the pull waits for
// no login. It returns an error once the pull has waited for long enough.
func (p *puller) checkLogin(ctx context.Context) (wake time.Time, err error) {
	switch {
	case p.loginLost == nil:
	case !p.loginHasExpired(ctx):
		p.loginLost = nil
	case time.Now().Before(p.loginDeadline):
		wake = time.Now().Add(lookEvery)
	default:
		err = halt(p.loginLost.ExitStatus)
	}
	return wake, err
}

func (p *puller) loginHasExpired(ctx context.Context) bool {
	return finding.Has(p.Machine.Check(ctx, p.Stage), finding.LoginExpired)
}
