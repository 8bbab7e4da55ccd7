package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
)

// Beads grants a lease of five minutes. Renewing it costs a third of a second
// of processor time, so this interval keeps a waiting launcher under 1% of a core.
var renewEvery, renewWithin = 40 * time.Second, 4 * time.Minute

var errLeaseLapsed = errors.New("the claim on the task could not be renewed")

// A hold is a claim that is being kept alive. Without a task it holds nothing.
type hold struct {
	// ctx ends when the launch's does, or when the claim is lost.
	ctx   context.Context
	claim *Claim
	// stop ends the renewals.
	stop func()
}

// claimRecord is what a journal needs in order to undo a claim.
type claimRecord struct {
	Task             string `json:"task"`
	Actor            string `json:"actor"`
	Attempt          int    `json:"attempt"`
	PreviousStatus   string `json:"previous_status"`
	PreviousAssignee string `json:"previous_assignee"`
	PreviousAttempts int    `json:"previous_attempts"`
	PreviousRun      string `json:"previous_run"`
	Store            string `json:"store"`
	// Unfinished is for the task, if the run dies after changing something.
	Unfinished *task.Evidence `json:"unfinished,omitempty"`
}

func (l *launch) claim(ctx context.Context) (hold, error) {
	if l.task == nil {
		return hold{ctx: ctx}, ctx.Err()
	}
	c := Claim{Task: *l.task, Actor: l.Actor + "/" + l.record.ID, Run: l.record.ID, Attempt: l.attemptsUsed() + 1}
	l.notePulled()
	if err := l.takeClaim(ctx, c); err != nil {
		return hold{}, err
	}
	l.say(fmt.Sprintf("claimed %s (%s), attempt %d of %d", c.Task.ID, c.Task.Title, c.Attempt, l.job.Attempts))
	held, lose := context.WithCancelCause(ctx)
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		lose(keepAlive(renewing, l.tracker, c))
	}()
	return hold{ctx: held, claim: &c, stop: func() { stop(); <-done }}, nil
}

func (l *launch) takeClaim(ctx context.Context, c Claim) error {
	store, err := l.tracker.Store()
	if err == nil {
		err = l.record.Intend("claiming", claimRecord{c.Task.ID, c.Actor, c.Attempt, c.Task.Status, c.Task.Assignee, c.Task.Attempts, c.Task.LastRun, store, l.unfinished()})
	}
	if err != nil {
		return err
	}
	err = l.tracker.Claim(ctx, c)
	l.owesOutcome = err == nil || finding.Has(err, finding.ClaimStranded)
	if err == nil {
		l.note("claimed", nil)
	} else if !l.owesOutcome {
		l.note("unclaimed", nil)
	}
	return err
}

// keepAlive renews until ctx ends. It bears with errors only while the lease is
// certain to hold.
func keepAlive(ctx context.Context, tracker Tracker, c Claim) error {
	for renewed := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(renewEvery):
		}
		asked := time.Now()
		// A renewal is a write to the graph, and so is not cut short by ctx.
		call, cancel := context.WithDeadline(context.WithoutCancel(ctx), later(renewed.Add(renewWithin), asked.Add(renewEvery)))
		err := tracker.Renew(call, c)
		cancel()
		switch {
		case err == nil:
			renewed = asked
		case errors.Is(err, ErrClaimLost):
			return err
		case time.Since(renewed) >= renewWithin:
			return fmt.Errorf("%w: %s", errLeaseLapsed, firstLine(err.Error()))
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
