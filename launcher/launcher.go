// Package launcher runs one worker, from preflight to the record of its outcome:
//
//	select, preflight, confine, probe, claim, run, reap, sweep, checks, record
//
// Nothing is claimed until the sandbox is proved, and a task is closed only on
// what the launcher measured itself.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/task/triage"
	"agentflow/internal/workspace/inplace"
	"agentflow/internal/workspace/worktree"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// Options describe one launch.
type Options struct {
	preflight.Request
	// Task is the id of the task to work on. Without one no tracker is used,
	// and the worker runs in place.
	Task string
	// Tracker opens the work graph of a workspace.
	Tracker func(workspace string) Tracker
	// Actor is who launches. A task assigned to anyone else is refused.
	Actor string
	// Prompt is added to the worker's brief.
	Prompt string
	// InPlace runs a task in the user's checkout, and commits nothing.
	InPlace bool
	// Retry accepts a blocked task, and gives it fresh attempts.
	Retry bool
	// Pulled says that nobody is watching. If the launcher dies, recovery leaves
	// the task open while it has attempts left, and not blocked.
	Pulled bool

	// The worker's streams. Nil means no input, or output only to the log.
	// The output of checks goes to Stderr. An agent's own goes to Progress.
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Progress, if set, is told of each step. Its text may hold untrusted parts.
	// While an agent runs, it is called from another goroutine.
	Progress func(text string)
	// Meter, if set, is told often how far the pull of an image is, and "" at its end.
	Meter func(text string)
}

// A launch is the state of one run.
type launch struct {
	Options
	result   Result
	stateDir string
	record   *run.Journal
	log      *run.Log
	tracker  Tracker
	task     *Task
	job      *job.Job
	// place is where the worker runs; tree is set if that is a worktree.
	place *job.Place
	tree  *worktree.Tree
	// The tree belongs to branch or, for a task that looks at other work, to view.
	branch *worktree.Task
	view   *worktree.View
	// given is the work that a reviewer or a diagnosis looks at, and workless
	// names its subjects that have none.
	given    []given
	workless []string
	// assetCopies holds the verified copy of each of the job's assets.
	assetCopies []string
	// injected holds the paths in the worktree that come from the user's checkout.
	injected []string
	// turn and undo serve a run in place.
	turn *inplace.Lock
	undo undoState
	// screen judges the worker's text before it goes to the task.
	screen      redact.Filter
	checkpoints checkpoints
	inbox       triage.Inbox
	// A run that ends while it owes either is left to recovery.
	owesSweep, owesOutcome bool
}

// Launch runs one worker. When it returns no process of that worker is left,
// unless a finding says so. Ending ctx stops the worker and releases the task.
func Launch(ctx context.Context, options Options) Result {
	go warmUp()
	l := &launch{Options: options, result: newResult(options.Task)}
	project, err := preflight.Open(options.Request)
	var closeRecord func()
	if err == nil {
		ctx, closeRecord, err = l.openRecord(ctx, project)
	}
	if err != nil {
		l.refuse(ctx, cmp.Or(sandbox.CheckNotNested(), err))
		return l.result
	}
	if err := l.attempt(ctx, project); err != nil {
		l.refuse(ctx, cmp.Or(sandbox.CheckNotNested(), err))
	}
	closeRecord()
	l.turn.Release()
	return l.result
}

// attempt returns an error only if the worker never started.
func (l *launch) attempt(ctx context.Context, project *preflight.Project) error {
	project, err := l.recoverNearby(ctx, project)
	if err != nil {
		return err
	}
	if err := l.plan(ctx, project); err != nil {
		if refusal, ok := errors.AsType[job.Refusal](err); ok {
			return l.quarantine(refusal)
		}
		return err
	}
	if l.job.Unpulled() {
		if err := l.pullImage(ctx); err != nil {
			return err
		}
		return l.attempt(ctx, project)
	}
	releaseImage, err := l.holdImage(ctx)
	if err != nil {
		return err
	}
	defer releaseImage()
	if again, err := l.takeTurn(ctx); err != nil {
		return err
	} else if again != nil {
		return l.attempt(ctx, again)
	}
	l.log = l.record.Log(l.job.Limits.LogBytes)
	defer func() { l.warn(finding.RecordFailed, l.log.Close()) }()
	defer l.leavePlace(ctx)
	err = l.enterPlace(ctx)
	stuck, isStuck := errors.AsType[obstacle](err)
	if err != nil && !isStuck {
		return err
	}
	confined := time.Now()
	w, err := onWorkingPorts(l, func() (*worker, error) { return l.confine(ctx) })
	if err != nil {
		return err
	}
	held, err := l.claim(ctx)
	if err != nil {
		l.abandon(w)
		return err
	}
	if isStuck {
		l.abandon(w)
		l.conclude(held, evidence{task: true, unfit: &verdict{Blocked, exitBlocked, stuck.reason, stuck.next}})
		return nil
	}
	flush := l.storeCheckpoints(held)
	entry := l.openEntry()
	e, err := l.work(held.ctx, w)
	flush()
	if err != nil {
		l.release(held)
		return err
	}
	l.noteSpent(entry)
	e.unfit = l.verifyGiven()
	if e.deservesChecks() {
		l.runChecks(held.ctx, &e)
	}
	l.hintAtBindInOutput(e)
	l.conclude(held, e)
	l.closeEntry(entry)
	l.readDenials(ctx, e, confined)
	return nil
}

// plan selects the task and runs preflight.
func (l *launch) plan(ctx context.Context, project *preflight.Project) error {
	var task *preflight.Task
	if l.Task != "" {
		if err := l.selectTask(ctx, project.Workspace()); err != nil {
			return err
		}
		task = &preflight.Task{Stage: l.task.Stage, Owns: l.task.Owns, Inputs: l.task.Inputs, ReadOnly: string(l.task.Flow.Role)}
	}
	plan, err := project.Plan(ctx, task)
	if err != nil {
		return err
	}
	l.job = plan.Job()
	l.place = l.job.Place
	return errors.Join(l.checkReviewer(), l.checkAttempts(), l.checkBrief())
}

func (l *launch) say(text string) {
	if l.Progress != nil {
		l.Progress(text)
	}
}

// note journals an event that no later step depends on.
func (l *launch) note(event string, data any) {
	l.warn(finding.RecordFailed, l.record.Note(event, data))
}

// warn reports an error that does not change the outcome.
func (l *launch) warn(code string, err error) {
	for _, f := range finding.From(err) {
		if f.Code == finding.Unclassified {
			f.Code = code
		}
		l.result.Findings = append(l.result.Findings, f)
	}
}
