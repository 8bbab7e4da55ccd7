package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/run"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
)

// Beads grants a lease of five minutes. Renewing it costs a third of a second
// of processor time, so this interval keeps a waiting launcher under 1% of a core.
var renewEvery, renewWithin = 40 * time.Second, 4 * time.Minute

// A lease is a launch's claim on its task, which is renewed until the launch finishes.
type lease struct {
	s    *session.Session
	plan plan
	// ctx ends when the launch's context does, or when the claim is lost.
	ctx context.Context
	// held and stopRenewing are nil for a launch without a task.
	held         *heldTask
	stopRenewing func()
	// key signs receipts. It is nil for a launch that can have none.
	key *signing.Signer
}

// claim takes the task, if there is one. It needs the proved sandbox, so that no task
// is claimed for a worker that cannot be confined. After an error the sandbox is closed.
func claim(ctx context.Context, box *workerBox) (_ *lease, err error) {
	defer func() {
		if err != nil {
			box.abandon()
		}
	}()
	s, p := box.s, box.plan
	if p.task == nil {
		return &lease{s: s, plan: p, ctx: ctx}, ctx.Err()
	}
	// The key is loaded now, so that no worker runs whose task could not be closed.
	key, err := p.receiptKey()
	if err != nil {
		return nil, err
	}
	c := Claim{Task: p.task.Task, Actor: p.Actor + "/" + s.Journal.ID, Run: s.Journal.ID, Attempt: p.task.attemptsUsed + 1}
	held := &heldTask{s: s, tracker: p.task.tracker, claim: c}
	// This is journalled before the claim, so that whoever recovers the claim knows it.
	if p.Pulled {
		s.Note(run.Pulled)
	}
	if err := held.take(ctx, unfinishedEvidence(p)); err != nil {
		return nil, err
	}
	s.Say(fmt.Sprintf("claimed %s (%s), attempt %d of %d", c.Task.ID, c.Task.Title, c.Attempt, p.Job.Attempts))
	whileHeld, lose := context.WithCancelCause(ctx)
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		lose(keepAlive(renewing, held.tracker, c))
	}()
	return &lease{s: s, plan: p, ctx: whileHeld, held: held, key: key, stopRenewing: func() { stop(); <-done }}, nil
}

// keepAlive renews the claim until ctx ends. It bears with errors only while the
// lease is certain to hold.
func keepAlive(ctx context.Context, tracker Tracker, c Claim) error {
	for renewed := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(renewEvery):
		}
		asked := time.Now()
		// A renewal is a write to the graph, and so is not cut short by ctx.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(renewWithin-asked.Sub(renewed), renewEvery))
		err := tracker.Renew(call, c)
		cancel()
		switch {
		case err == nil:
			renewed = asked
		case errors.Is(err, ErrClaimLost):
			return err
		case time.Since(renewed) >= renewWithin:
			return verdict.LeaseLapse{Err: err}
		}
	}
}

// release gives the task back as it was, when its worker could not be started.
func (l *lease) release() {
	if l.held != nil {
		l.s.Warn(finding.TrackerFailed, l.writeOutcome(l.held.notStarted()))
	}
}

// block finishes a task whose worker was not started because of obstacle.
func (l *lease) block(obstacle verdict.Verdict) {
	l.finish(verdict.Judge(verdict.Facts{
		Rules: verdict.Rules{Run: l.s.Journal.ID, HasTask: true}, Changes: verdict.Changes{Objection: &obstacle}, Cancelled: context.Cause(l.ctx),
	}), collected{})
}

// finish puts the verdict into the result, and writes its outcome to the task. It
// returns the final verdict, which is not Done if the task could not be closed.
func (l *lease) finish(v verdict.Verdict, work collected) verdict.Verdict {
	findRemedies(l.ctx, l.s, l.plan.Request, l.plan.task.narrowing())
	v = work.changes.Undo.Offer(l.s, v)
	if l.held == nil {
		l.s.SetVerdict(v)
		return v
	}
	advised, err := l.writeVerdict(v, work)
	if finding.Has(err, finding.CloseRefused) {
		refusal := finding.From(err)[0]
		v = verdict.Blocked(closeRefused, refusal.Problem, refusal.Next)
		advised, err = l.writeVerdict(v, work)
	}
	switch {
	case errors.Is(err, ErrClaimLost):
		advised = verdict.StoppedBy(ErrClaimLost, "the run", l.s.Journal.ID)
	case finding.Has(err, finding.CommentFailed):
		l.s.Warn(finding.CommentFailed, err) // The outcome itself is stored.
	case err != nil:
		l.s.Warn(finding.TrackerFailed, err)
		advised = verdict.Failed(v.Headline, v.Detail, "it waits in the run's journal; once Beads works again, run: agentflow runs recover").
			Extend(", but the outcome could not be written to the task")
	}
	l.s.SetVerdict(advised)
	return advised
}

const closeRefused = "the work is done, but the task could not be closed"

// writeVerdict writes the outcome of v to the task. It returns v with the advice that follows from that outcome.
func (l *lease) writeVerdict(v verdict.Verdict, work collected) (verdict.Verdict, error) {
	o, v := outcomeOf(v, l.plan, l.held.claim, l.s.Result)
	l.s.SetVerdict(v)
	result, secrets := l.s.Result, l.s.Secrets
	switch {
	case o.Status == StatusClosed, hasFindings(result) && o.Status == StatusBlocked:
		o.Evidence = finalEvidence(l.plan, v, work, result, secrets)
	case len(result.Changed) > 0:
		o.Evidence = unfinishedEvidence(l.plan)
	}
	filter := outcomeFilter(v.Detail, result, secrets)
	if o.Status == StatusClosed {
		o.Reason = closeReason(result, filter)
	}
	o.Comment = filter(launchComment(l.plan, l.held.claim, result, secrets))
	return v, l.writeOutcome(o)
}

// writeOutcome journals the outcome, files what the worker reported, and ends the claim.
func (l *lease) writeOutcome(o Outcome) error {
	l.held.journalOutcome(o)
	err := l.held.fileReported(l.ctx, l.s.Result.Reported)
	l.stopRenewing()
	if err == nil {
		err = l.held.tracker.Finish(context.WithoutCancel(l.ctx), l.held.claim, o)
	}
	l.s.OutcomePending = err != nil && !errors.Is(err, ErrClaimLost)
	return err
}
