package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/launcher"
)

const firstRetry, longestRetry = time.Second, 10 * time.Second

// retry repeats try while it fails with a store error, for at most o.Outage, because a server may be
// restarting.
func (o *Options) retry(ctx context.Context, try func() error) error {
	var end time.Time
	for pause := firstRetry; ; pause = min(2*pause, longestRetry) {
		err := try()
		if storeError(finding.From(err)) == nil || ctx.Err() != nil {
			return err
		}
		if end.IsZero() {
			end = time.Now().Add(o.Outage)
			o.Observer.Notice(fmt.Sprintf("trying again for %s: %v", o.Outage, err))
		} else if !time.Now().Before(end) {
			return err
		}
		select {
		case <-time.After(min(pause, time.Until(end))):
		case <-ctx.Done():
			return err
		}
	}
}

func isStoreFailure(f finding.Finding) bool {
	return slices.Contains([]string{finding.BDFailed, finding.TrackerFailed, finding.CommentFailed, finding.ClaimStranded}, f.Code)
}

// storeError returns the findings that are failures of the store, which a retry may cure, or nil if
// there are none.
func storeError(found finding.List) error {
	return slices.DeleteFunc(slices.Clone(found), func(f finding.Finding) bool { return !isStoreFailure(f) }).Err()
}

// recover recovers the project's dead runs. Call it before each read of the graph: bd and git must not
// run until a dead run's files have been swept.
func (p *puller) recover(ctx context.Context) error {
	recovered, err := p.Machine.Recover(ctx)
	for _, r := range recovered {
		err = errors.Join(err, r.Unswept())
		if !r.Complete && storeError(r.Findings) != nil {
			err = errors.Join(err, storeError(r.Findings))
			continue
		}
		p.once(r.Summary())
		for _, f := range r.Findings {
			p.warn(f)
		}
		// Do not alert for a task that a job is running, because the job reports it.
		event := map[task.Status]string{task.Closed: Done, task.Blocked: Stuck}[task.Status(r.Status)]
		if t := p.queue.tried[r.Task]; event != "" && (t == nil || !t.running) {
			p.alert(ctx, event, Run{Result: launcher.Result{Task: r.Task, Run: r.Run, Reason: r.Reason, Next: r.Next}})
		}
	}
	return err
}

// deliver retries writing a run's outcome to its task, if the launch could not reach the store. It
// then updates r to match the task.
func (o *Options) deliver(ctx context.Context, r *Run) error {
	trace := o.Machine.Trace(r.Run)
	if trace.OutcomePending && storeError(r.Findings) != nil {
		if err := o.retry(ctx, func() error {
			_, err := o.Machine.Recover(ctx, r.Run)
			trace = o.Machine.Trace(r.Run)
			if err == nil && trace.OutcomePending {
				return storeError(r.Findings)
			}
			return err
		}); err != nil {
			return err
		}
		r.delivered(task.Status(trace.TaskStatus))
	}
	r.Parked = task.Status(trace.TaskStatus) == task.Blocked && !r.ClaimLost
	return nil
}

func (r *Run) delivered(status task.Status) {
	written := finding.Has(finding.List(r.Findings), finding.CommentFailed)
	r.Findings = slices.DeleteFunc(r.Findings, isStoreFailure)
	if written {
		return // Only the comment was missing.
	}
	r.Next = "see how it stands with: agentflow beads explain " + ui.Word(r.Task)
	switch status {
	case "":
		r.State, r.Reason, r.ClaimLost = launcher.Stopped, launcher.ErrClaimLost.Error(), true
		return
	case task.Closed:
		r.State, r.ExitStatus = launcher.Done, 0
	}
	r.Reason += " until Beads answered again"
}
