package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
	"agentflow/preflight"
)

// RecoverOptions say which runs to recover.
type RecoverOptions struct {
	StateDir string
	// Runs are whole ids. Without any, Recover takes every run whose workspace is
	// at, above or below Near. If Near is empty too, it takes every run.
	Runs []string
	Near string
	// Tracker opens the work graph of a workspace. Without it only files are
	// recovered, and tasks wait for a later call.
	Tracker  func(workspace string) Tracker
	Progress func(text string)
}

const recoverAgain = "run: agentflow runs recover"

// Recover finishes what dead launchers left undone, and delivers outcomes that
// could not be written. It never touches a live run. It may be repeated, killed
// or run twice at once.
func Recover(ctx context.Context, options RecoverOptions) ([]Recovery, error) {
	dead, err := options.deadRuns()
	if err != nil {
		return nil, err
	}
	// Every run is swept first, since git and bd must not run near control files that a worker made.
	all := make([]Recovery, len(dead))
	var unswept []*run.Record
	for i, r := range dead {
		all[i] = options.underLock(ctx, r.ID, nil, (*recovery).sweep)
		if all[i].SweepError != nil {
			unswept = append(unswept, r)
		}
	}
	for i, r := range dead {
		near := func(other *run.Record) bool { return other == r || other.Near(r.Workspace) }
		if all[i].Run != "" && !slices.ContainsFunc(unswept, near) {
			all[i] = options.underLock(ctx, r.ID, &all[i], (*recovery).finish)
		}
	}
	return slices.DeleteFunc(all, func(r Recovery) bool { return r.Run == "" }), ctx.Err()
}

// deadRuns returns the chosen runs that need recovery, oldest first.
func (o RecoverOptions) deadRuns() ([]*run.Record, error) {
	ids, err := run.Unsettled(o.StateDir)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		live, _ := run.Live(o.StateDir, id) // Adopt asks again, and reports an error.
		return live || len(o.Runs) > 0 && !slices.Contains(o.Runs, id)
	})
	runs := run.Heads(o.StateDir, ids)
	if o.followMove(runs) {
		runs = run.Heads(o.StateDir, ids)
	}
	runs = slices.DeleteFunc(runs, func(r *run.Record) bool {
		return len(o.Runs) == 0 && o.Near != "" && r.Workspace != "" && !r.Near(o.Near)
	})
	slices.Reverse(runs)
	return runs, nil
}

// A recovery is one step in the recovery of one run.
type recovery struct {
	s      *session.Session
	record *run.Record
	// past is what the journal said when this step began.
	past        run.State
	openTracker func(workspace string) Tracker
}

// A recoveryStatus is how far a step has brought a run.
type recoveryStatus struct {
	complete bool
	// taskStatus is the status that the task was given, if it was given one.
	taskStatus string
	// headline and detail are the parts of the reason, as in a verdict.
	headline, detail, next string
	sweepErr               error
}

// underLock does one step of a run's recovery, while it holds the run's lock. earlier
// is the result of the step before. It returns a zero Recovery if another process has
// completed the run, and earlier has no findings to report.
func (o RecoverOptions) underLock(ctx context.Context, id string, earlier *Recovery, step func(*recovery, context.Context) recoveryStatus) Recovery {
	journal, record, err := run.Adopt(ctx, o.StateDir, id, func() {
		if o.Progress != nil {
			o.Progress("waiting for the processes of run " + id + ", or for another recovery of it")
		}
	})
	switch {
	case err != nil:
		return Recovery{Run: id, Reason: "its record could not be taken over", Changed: []string{}, Findings: finding.From(err), SweepError: err}
	case journal == nil && (earlier == nil || len(earlier.Findings) == 0):
		return Recovery{}
	case journal == nil:
		completed := *earlier
		completed.Complete, completed.Reason = true, "another recovery completed it"
		return completed
	}
	defer journal.Close()
	s := session.Resume(o.StateDir, journal, record.Task, o.Progress)
	if earlier != nil {
		s.Result.Findings = append(s.Result.Findings, earlier.Findings...)
	}
	r := &recovery{s: s, record: record, past: record.State(), openTracker: o.Tracker}
	if scope := r.past.Scope; scope != nil && record.Task != "" {
		scope.Root = run.PathList(record.PathNow(o.StateDir, string(scope.Root)))
	}
	status := step(r, journal.Share(ctx))
	result := Recovery{
		Run: id, Task: record.Task, Complete: status.complete, Status: status.taskStatus, Reason: status.reason(), Next: status.next,
		Changed: s.Result.Changed, Commit: s.Result.Commit, Findings: s.Result.Findings, SweepError: status.sweepErr,
	}
	if status.complete {
		recoverUsage(s, r.past, status.taskStatus)
		s.Note(run.Recovered.With(run.RecoveryEnding{Recovery: result, Headline: status.headline}))
		s.Summarize()
		s.Warn(finding.RecordFailed, journal.Settle())
		result.Findings = s.Result.Findings
	}
	return result
}

func (s recoveryStatus) reason() string {
	return verdict.Verdict{Headline: s.headline, Detail: s.detail}.Reason()
}

func (r *recovery) workspace() workdir.Abandoned {
	return workdir.Abandoned{Session: r.s, Origin: r.record.Origin, State: r.past}
}

// sweep is the first step. It removes control files, and runs no other program.
func (r *recovery) sweep(context.Context) recoveryStatus {
	err := r.checkJournal()
	if err == nil {
		err = r.workspace().Sweep()
	}
	if err != nil {
		r.s.Warn(finding.RecoveryFailed, err)
		if finding.Has(err, finding.PublishFailed) {
			// The run's folder holds the only copy of each file that has been replaced so far.
			return recoveryStatus{sweepErr: err, headline: "its changes are not all published", next: "remove that cause, and " + recoverAgain}
		}
		return recoveryStatus{
			sweepErr: err, headline: "its files could not be swept",
			next: "remove that cause, and " + recoverAgain + "; or look over the workspace and the task yourself, and delete " + r.record.Dir,
		}
	}
	r.journalFindings(r.s.Result.Findings)
	return recoveryStatus{headline: "its files are swept, but the rest of its recovery is still to do", next: recoverAgain}
}

// checkJournal refuses to guess what a damaged line said, if recovery would need that line.
func (r *recovery) checkJournal() error {
	r.s.Warn(finding.RecordTorn, r.record.TornFinding())
	if r.past.Started && r.past.Plan != nil && r.past.Scope != nil && (r.record.Task == "" || r.past.Claim != nil) {
		return nil
	}
	return r.past.Damage
}

// journalFindings keeps what a step found, since a later recovery may be the one that tells the task.
func (r *recovery) journalFindings(found []finding.Finding) {
	if len(found) > 0 {
		r.s.Note(run.Found.With(found))
	}
}

// finish is the second step. It keeps the run's work, and ends its claim.
func (r *recovery) finish(ctx context.Context) recoveryStatus {
	s, known := r.s, len(r.s.Result.Findings)
	abandoned := r.workspace()
	s.Warn(finding.ReceiptFailed, abandoned.FinishMove(ctx))
	work := abandoned.Collect(ctx)
	s.Result.Changed, s.Result.Commit = append(s.Result.Changed, work.Changed...), work.Commit
	r.journalFindings(s.Result.Findings[known:])
	if r.openTracker != nil {
		for _, f := range r.past.Found {
			if !slices.Contains(s.Result.Findings, f) {
				s.Report(f)
			}
		}
	}
	if ctx.Err() != nil {
		return recoveryStatus{headline: "interrupted", next: recoverAgain}
	}
	return r.endClaim(ctx)
}

// recoverNearby recovers the dead runs around a project, before anything in it
// is trusted. It returns the project as it is then: a planted .git or manifest
// may have changed what was found the first time. Without a tracker it recovers only files.
func recoverNearby(
	ctx context.Context, s *session.Session, request preflight.Request, project *preflight.Project, tracker func(string) Tracker,
) (*preflight.Project, error) {
	recovered, err := Recover(ctx, RecoverOptions{StateDir: project.StateDir(), Near: project.Workspace(), Tracker: tracker, Progress: s.Say})
	s.Result.Recovered = append(s.Result.Recovered, recovered...)
	for _, r := range recovered {
		text := r.Summary()
		if r.Next != "" {
			text += "; next: " + r.Next
		}
		s.Say(text)
		for _, f := range r.Findings {
			s.Say(fmt.Sprintf("%s [%s]; next: %s", f.Error(), f.Code, f.Next))
		}
		err = errors.Join(err, r.Unswept())
	}
	if err != nil || len(recovered) == 0 {
		return project, err
	}
	return preflight.Open(request)
}
