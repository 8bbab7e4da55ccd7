package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/scheduler/pause"
	"agentflow/launcher"
)

// A jobKind is how a launch ended, which decides what the pull does next.
type jobKind int

const (
	// worked: the worker ran.
	worked jobKind = iota
	// skipped: the task cannot be taken now, as when another pull claimed it first. The pull may try
	// it again later.
	skipped
	// taskFault: something about the task keeps every pull from running it. The pull parks the task.
	taskFault
	// unknownFault: the launch was refused, and the cause may be the task or the machine. The pull
	// goes on to other tasks.
	unknownFault
	// machineFault: every other task would fail in the same way. The pull stops.
	machineFault
	// loginExpired: the stored login expired while the pull was at work. The pull waits for its renewal.
	loginExpired
)

// maxUnknownFaults is the number of unknownFault results in a row after which the pull blames the
// machine, and stops.
const maxUnknownFaults = 3

// A jobResult is what one job reports to the pull's loop.
type jobResult struct {
	task task.Task
	kind jobKind
	run  Run
	// started is when the job began.
	started time.Time
	// limit is set if the run met a usage limit or an outage.
	limit *pause.Pause
}

func (e jobResult) open() bool { return e.run.State != launcher.Done && !e.run.Parked }

// job launches one task, and makes sure that the graph records the outcome. If stale is set (see
// queue.begin), it parks the task without launching it.
func (o *Options) job(ctx context.Context, task task.Task, stale bool) jobResult {
	e := jobResult{task: task, started: time.Now()}
	if stale {
		e.kind, e.run = taskFault, Failure(finding.Finding{
			Code: finding.TaskUnchanged, Problem: "the task is ready again, and Beads shows nothing of the run that has just worked on it",
			Next: "find out what undoes writes to the store, and look at the work with `agentflow runs show " + ui.Word(task.ID) + "`",
		})
	} else {
		o.launch(ctx, &e)
		e.limit = o.limitIn(e.run.Result)
	}
	e.run.Task, e.run.Title = task.ID, task.Title
	if e.kind == taskFault && ctx.Err() == nil {
		o.park(ctx, &e)
	}
	return e
}

func (o *Options) launch(ctx context.Context, e *jobResult) {
	r := &e.run.Result
	outage := o.retry(ctx, func() error {
		*r = o.Machine.Launch(ctx, e.task.ID, func(text string) { o.Observer.Step(e.task.ID, text) })
		if r.State != launcher.Refused {
			return nil
		}
		return storeError(r.Findings)
	})
	switch {
	case outage != nil:
		e.kind, r.State, r.ExitStatus = machineFault, launcher.Failed, exitFailed
	case r.State == launcher.Refused:
		e.kind = o.classify(ctx, r)
	case o.deliver(ctx, &e.run) != nil, needsAPerson(r.Usage):
		e.kind, r.ExitStatus = machineFault, exitFailed
	case r.State == launcher.Failed && finding.Has(finding.List(r.Findings), finding.CheckUnstartable):
		e.kind = machineFault
	case r.State == launcher.Stopped && r.ExitStatus == exitInterrupted && ctx.Err() == nil:
		// Park the task, or the pull would start it again at once.
		e.kind, r.ExitStatus = taskFault, exitBlocked
		r.Reason, r.Next = "a person stopped it with `agentflow runs stop`", "decide whether it should go on"
	}
}

// classify decides what a refused launch means for the pull. It blames the task only
// if the code is a task's fault, and the same preflight passes without the task.
func (o *Options) classify(ctx context.Context, r *launcher.Result) jobKind {
	kind := kindOf(r.Findings[0].Code)
	if kind == skipped || kind == machineFault {
		return kind
	}
	err := o.Machine.Check(ctx, o.Stage)
	if err == nil {
		return kind
	}
	for _, f := range finding.From(err) {
		if !slices.ContainsFunc(r.Findings, func(known finding.Finding) bool { return known.Code == f.Code }) {
			r.Findings = append(r.Findings, f)
		}
	}
	return machineFault
}

// kindOf maps a refusal's code to what the scheduler does next: skip the task, block it, or stop the pull.
func kindOf(code string) jobKind {
	switch finding.ClassOf(code) {
	case finding.Raced, finding.NotNow:
		return skipped
	case finding.TaskFault:
		return taskFault
	case finding.MachineFault:
		return machineFault
	}
	return unknownFault
}

// park marks the task as blocked, with a comment that says why, so that no pull takes it until a
// person reopens it. It does nothing if the task's assignee or status has changed.
func (o *Options) park(ctx context.Context, e *jobResult) {
	r, change := &e.run, task.Change{Status: task.Blocked}
	if stored := stateOf(e.task); stored.Version != 0 {
		// Reset the attempts, as a run that blocks its task does. A reopened task then starts afresh.
		stored.Attempts, stored.Excused = 0, 0
		if r.State == launcher.Stopped {
			stored.Run = r.Run // It claimed the task, and the next run goes on from it.
		}
		change.Metadata = map[string]any{task.StateKey: stored}
	}
	err := o.retry(ctx, func() error { return o.Tracker.Update(ctx, o.Actor, e.task, change) })
	if errors.Is(err, task.ErrStale) {
		return
	}
	r.Parked = err == nil
	if r.Parked {
		// The advice for used-up attempts already says how to try again.
		if r.State != launcher.Refused || r.Findings[0].Code != finding.AttemptsUsed {
			r.Next += task.Offer(task.TryAgain, "bd update "+ui.Word(e.task.ID)+" --status open")
		}
		c := task.RunComment{Run: cmp.Or(r.Run, stateOf(e.task).Run, "none"), Attempt: "not counted", State: task.CommentParked}
		c.Add(task.LineReason, r.Reason)
		c.Add(task.LineNext, r.Next)
		err = o.retry(ctx, func() error { return o.Tracker.Comment(ctx, o.Actor+"/"+c.Run, e.task.ID, c.Format()) })
	}
	r.Findings = append(r.Findings, finding.From(err)...)
}
