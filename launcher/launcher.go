// Package launcher runs one worker, from preflight to the record of its outcome.
//
// The function attempt in this file is the whole sequence. Each step takes the values
// of earlier steps, so the steps cannot run in another order. Nothing is claimed until
// the sandbox is proved, and a task is closed only on what the launcher measured itself.
//
// [Recover] finishes what a killed launcher left undone. [Wait] holds a command to a
// wait contract, with no sandbox.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// Options describe one launch.
type Options struct {
	preflight.Request
	// Task is the id of the task to work on. Without one no tracker is used.
	Task string
	// Tracker opens the work graph of a workspace.
	Tracker func(workspace string) Tracker
	// Actor is who launches. A task assigned to anyone else is refused.
	Actor string
	// Prompt is added to the worker's brief.
	Prompt string
	// InPlace lets the worker write the user's own folder, with no worktree or private copy.
	InPlace bool
	// Retry accepts a blocked task, and gives it fresh attempts.
	Retry bool
	// Pulled says that nobody is watching. If the launcher dies, recovery leaves
	// the task open while it has attempts left, and not blocked.
	Pulled bool

	// The worker's streams. Nil means no input, or output only to the log.
	// The output of checks goes to Stderr. An agent's own output goes to Progress.
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Progress, if set, is told of each step. Its text may hold untrusted parts.
	// While an agent runs, it is called from another goroutine.
	Progress func(text string)
	// Meter, if set, is told often how far the pull of an image is, and "" at its end.
	Meter func(text string)
}

// plain reports whether this is launch -- COMMAND, which exits with that command's own status.
func (o Options) plain() bool { return o.Task == "" && len(o.Command) > 0 }

// Launch runs one worker. When it returns no process of that worker is left,
// unless a finding says so. Ending ctx stops the worker and releases the task.
func Launch(ctx context.Context, o Options) Result {
	s := session.New(o.Task, o.Progress)
	// The lock outlasts the run's record, so that the next launch on these paths finds the record complete.
	var lock workdir.Lock
	defer lock.Release()
	project, err := preflight.Open(o.Request)
	if err == nil {
		ctx, err = s.Begin(ctx, project.StateDir(), project.Workspace())
	}
	if err == nil {
		err = attemptWithFreshPlan(ctx, s, o, project, &lock)
	}
	if err != nil {
		s.Refuse(ctx, cmp.Or(sandbox.CheckNotNested(), err), o.plain())
	}
	return s.End()
}

// errStalePlan means that the launch had to wait, for an image or for a lock, and must be planned again.
var errStalePlan = errors.New("the plan is out of date")

func attemptWithFreshPlan(ctx context.Context, s *session.Session, o Options, project *preflight.Project, lock *workdir.Lock) (err error) {
	// A launch without a task never touches the tracker, not even for other runs.
	tracker := o.Tracker
	if o.Task == "" {
		tracker = nil
	}
	for {
		if project, err = recoverNearby(ctx, s, o.Request, project, tracker); err != nil {
			return err
		}
		if err := attempt(ctx, s, o, project, lock); !errors.Is(err, errStalePlan) {
			return err
		}
		if project, err = preflight.Open(o.Request); err != nil {
			return err
		}
	}
}

// attempt is one launch, from top to bottom. It returns an error only if the worker never started.
func attempt(ctx context.Context, s *session.Session, o Options, project *preflight.Project, lock *workdir.Lock) error {
	// 1. Select the task, if there is one.
	selected, err := selectTask(ctx, o, project.Workspace())
	if err != nil {
		return err
	}

	// 2. Run preflight, and reserve the image and the write paths.
	p, err := makePlan(ctx, o, project, selected)
	if err != nil {
		return quarantineRefusedAssets(s, err)
	}
	learnPassedSecrets(s, p)
	releaseImage, err := reserve(ctx, s, p, lock)
	if err != nil {
		return err
	}
	defer releaseImage()

	// 3. Open the workspace. It is closed last, once the verdict is known.
	ws, err := workdir.Open(ctx, s, p.workspaceRequest())
	if err != nil {
		return err
	}
	defer func() { ws.Close(ctx, s.Result.State == Done) }()

	// 4. Build the sandbox, and prove it. A step that takes the box closes it if that step
	// fails. Otherwise runWorker closes it.
	box, err := confine(ctx, s, p, ws)
	if err != nil {
		return err
	}

	// 5. Claim the task.
	lease, err := claim(ctx, box)
	if err != nil {
		return err
	}
	if obstacle := ws.Layout().Obstacle; obstacle != nil {
		box.abandon()
		lease.block(*obstacle)
		return nil
	}

	// 6. Run the worker. Meanwhile the checks' caches are filled.
	defer warmInBackground(ctx, s, p, ws)()
	exit, err := runWorker(lease, box, ws)
	if err != nil {
		lease.release()
		return err
	}

	// 7. Sweep the workspace, and keep the work.
	work := collect(ctx, s, p, ws, exit)

	// 8. Run the checks.
	facts, trail := runChecks(lease.ctx, s, p, ws, work)

	// 9. Judge the run.
	v := verdict.Judge(facts)

	// 10. Sign the receipts, and write the outcome to the task.
	v, work = lease.attest(v, ws, work)
	v = lease.finish(v, work)

	exit.usage.end(v)
	trail.readSystemLog(ctx, s, p.Job, facts)
	return nil
}
