package launcher

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/wait"
	"agentflow/internal/task"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
	"agentflow/sandbox"
)

// A workerExit is a worker that has run and ended. Its sandbox is closed.
type workerExit struct {
	worker verdict.Worker
	// baseline is the workspace as it was before the worker.
	baseline *workdir.Baseline
	// strays are the files that the worker wrote beside a granted file. They have been set aside.
	strays []string
	// closeErr is why the sandbox could not be closed cleanly.
	closeErr error
	trail    denialTrail
	usage    *usageEntry
	// flushCheckpoints stores the worker's last checkpoint on the task.
	flushCheckpoints func()
}

// runWorker runs the worker, and closes its sandbox. It returns an error only if the worker never started.
func runWorker(l *lease, box *workerBox, ws workdir.Workspace) (exit workerExit, err error) {
	s := box.s
	exit.flushCheckpoints = box.reports.checkpoints.copyToTask(l)
	exit.usage = beginUsage(s, box.plan)
	if exit.baseline, err = ws.Baseline(l.ctx); err == nil {
		// The garbage of the walks and the hashing would be held for as long as the worker runs.
		defer time.AfterFunc(time.Second, debug.FreeOSMemory).Stop()
		exit.trail = followDenials(s, box.box, box.opened)
		exit.trail.observe(s, box.plan, box.openBox, box.layout.Place, denials.ByWorker)
		exit.worker, err = box.run(l.ctx, &exit.trail)
		if err == nil {
			box.reports.finish(&exit.worker)
		}
		exit.trail.finish(l.ctx, s, box.plan, wentWrong(exit.worker))
	}
	if err != nil {
		s.SweepPending = false // No worker has written anything.
		box.abandon()
		exit.flushCheckpoints()
		if unrunnable, ok := errors.AsType[*sandbox.ProgramError](err); ok {
			err = box.plan.Job.Explain(unrunnable)
		}
		return exit, err
	}
	strays, closeErr := box.close(s)
	exit.closeErr = closeErr
	s.Warn(finding.RecordFailed, box.agent.close())
	exit.strays = reportStrays(s, box.layout.Place.Root, strays)
	return exit, nil
}

// run starts the worker, and holds it to the job's wait contract.
func (w *workerBox) run(ctx context.Context, trail *denialTrail) (worker verdict.Worker, err error) {
	s, p := w.s, w.plan
	argv, err := p.workerArgv()
	if err != nil {
		return worker, err
	}
	log, bind := trail.watch(s.Log)
	defer func() { trail.bindInOutput = bind.Seen() }()
	s.LeaveCleanupTo(p.Job.Cleanup)
	c := command{
		argv: argv, env: w.env, stdin: p.Stdin, stdout: p.Stdout, stderr: p.Stderr, log: log,
		outputIsOptional: p.task != nil, interactive: p.plain(), say: s.Say,
		wait: wait.Job{
			Contract: p.Job.Contract, Site: wait.Confined{Box: w.box, Root: w.layout.Place.Root},
			// The predicates get no credentials.
			LookEnv: w.bareEnv, Reports: w.reports.activity.progress.Load, Note: s.NoteWait,
			// To stop a task's worker before its report would only fail the task.
			MayStop: func() bool { return p.task == nil || w.reports.activity.ended.Load() },
		},
	}
	if w.agent != nil {
		return w.agent.run(ctx, s, w.box, c)
	}
	worker.Ending, err = c.run(ctx, w.box)
	return worker, err
}

// reportStrays reports the files that the worker wrote outside its write paths, and returns them relative to root.
func reportStrays(s *session.Session, root string, paths []string) (rels []string) {
	for _, p := range paths {
		rel, _ := fsutil.Rel(root, p)
		rels = append(rels, rel)
	}
	if len(rels) > 0 {
		s.Report(finding.Finding{
			Code: finding.WriteDiscarded, Problem: "the worker wrote these files outside its write paths, so they were set aside: " + ui.Summarize(rels),
			Next: "take them from " + filepath.Join(s.Journal.Dir, run.SetAsideDir) + "; to let the worker write them, add them or their folder to write",
		})
	}
	return rels
}

// collected is a worker's end together with its changes, once those are swept and kept.
type collected struct {
	worker  verdict.Worker
	changes workdir.Changes
	// reviewed is the other tasks' work that the worker was given.
	reviewed []task.Work
	trail    denialTrail
}

// collect sweeps the workspace and keeps the work, however the run ended.
func collect(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, exit workerExit) collected {
	worker := exit.worker
	changes := ws.Collect(context.WithoutCancel(ctx), exit.baseline, workdir.Exit{MaySurvive: worker.Err != nil})
	scratch := newScratchIn(s.Journal.Dir)
	movedScratch := fsutil.Exists(scratch)
	if movedScratch {
		s.Say("the scratch paths that appeared during the run were moved to " + scratch)
	}
	if movedScratch || len(changes.SetAside)+len(exit.strays) > 0 {
		workdir.MaskSetAside(s)
	}
	for _, err := range []error{worker.Err, exit.closeErr, changes.Err} {
		s.Warn(finding.RunIncomplete, err)
	}
	changes.SetAside = append(changes.SetAside, exit.strays...)
	changes.Err = errors.Join(worker.Err, exit.closeErr, changes.Err)
	if failedAtFileSizeLimit(worker, p.Job.Limits.FileSize, ws.Layout().Place, changes.Files) {
		worker.OverLimit, worker.Limit = true, sandbox.LimitFileSize
	}
	s.Result.Changed, s.Result.Commit, s.Result.Files = append(s.Result.Changed, changes.Files...), changes.Commit, changes.Digests
	s.Note(run.Worked.With(run.WorkerEnd{
		Work: run.Work{Changed: s.Result.Changed, Commit: changes.Commit}, Status: worker.Status, Unswept: s.SweepPending,
	}))
	exit.flushCheckpoints()
	exit.usage.addSpent()
	return collected{worker: worker, changes: changes, reviewed: ws.Layout().Review.Works(), trail: exit.trail}
}

// failedAtFileSizeLimit reports whether the worker failed and left a changed file of
// exactly the maximum size. Go, Node and Python ignore the signal that would say so.
func failedAtFileSizeLimit(w verdict.Worker, limit int64, place *job.Place, changed []string) bool {
	full := func(rel string) bool {
		info, err := os.Lstat(place.OnHost(rel))
		return err == nil && info.Mode().IsRegular() && info.Size() == limit
	}
	return limit > 0 && w.Status != 0 && !w.Met && !w.OverLimit && slices.ContainsFunc(changed, full)
}
