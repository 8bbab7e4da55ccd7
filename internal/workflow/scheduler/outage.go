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

// retry calls try again while the store fails, for at most Outage: a server may
// be restarting.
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

func ofStore(f finding.Finding) bool {
	return slices.Contains([]string{finding.BDFailed, finding.TrackerFailed, finding.CommentFailed, finding.ClaimStranded}, f.Code)
}

// storeError returns the findings that waiting may mend.
func storeError(found finding.List) error {
	return slices.DeleteFunc(slices.Clone(found), func(f finding.Finding) bool { return !ofStore(f) }).Err()
}

// recover deals with the project's dead runs. It must precede each read of the graph,
// since no tool may run beside a dead run's files until they are swept.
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
		// A job reports its own run.
		event := map[task.Status]string{task.Closed: Done, task.Blocked: Stuck}[task.Status(r.Status)]
		if t := p.queue.tried[r.Task]; event != "" && (t == nil || !t.running) {
			p.alert(ctx, event, Run{Result: launcher.Result{Task: r.Task, Run: r.Run, Reason: r.Reason, Next: r.Next}})
		}
	}
	return err
}

// deliver writes an outcome that the launch had to leave in its journal, and
// reports the run as it then stands.
func (o *Options) deliver(ctx context.Context, r *Run) error {
	trace := o.Machine.Trace(r.Run)
	if trace.Owing && storeError(r.Findings) != nil {
		if err := o.retry(ctx, func() error {
			_, err := o.Machine.Recover(ctx, r.Run)
			trace = o.Machine.Trace(r.Run)
			if err == nil && trace.Owing {
				return storeError(r.Findings)
			}
			return err
		}); err != nil {
			return err
		}
		r.delivered(task.Status(trace.Left))
	}
	r.Parked = task.Status(trace.Left) == task.Blocked && !r.ClaimLost
	return nil
}

func (r *Run) delivered(status task.Status) {
	written := finding.Has(finding.List(r.Findings), finding.CommentFailed)
	r.Findings = slices.DeleteFunc(r.Findings, ofStore)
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
