package launcher

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/network/broker"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
)

// outcomeOf decides the task's next status and its count of attempts. It also
// returns v with the next step for a person completed.
func outcomeOf(v verdict.Verdict, p plan, c Claim, r Result) (Outcome, verdict.Verdict) {
	o := Outcome{Status: StatusOpen, Attempts: c.Attempt, Excused: c.Task.Excused}
	excused := v.Provider
	if excused && workerHadAPart(r.Usage) {
		if excused = o.Excused < maxExcused; excused {
			o.Excused++
		} else {
			v = v.Extend(fmt.Sprintf("; this has already cut %d runs of the task short, so this one uses an attempt", maxExcused))
		}
	}
	again := "agentflow launch " + ui.Word(p.Task)
	switch {
	case p.plansGoal() && (len(r.Reported) > 0 || v.State == Done && p.task.Flow.Task.Type == task.Epic):
		// The task is an epic, or has just become one. A plan does not reach its goal,
		// and to close the epic would release the tasks that wait for that goal.
		o.Attempts = 0
		v = v.Extend("; " + p.Task + " stays open, as the epic of its tasks")
	case v.State == Done:
		o.Status = StatusClosed
		if r.Commit != nil {
			v.Next = nextForBranch(p.Task, r.Commit.Branch)
		}
	case hasFindings(r):
		// However the run ended, nothing more can be done until a person has decided the findings.
		o.Status, o.Attempts, v.Next = StatusBlocked, 0, ""
	case v.Interrupted:
		o.Attempts = c.Attempt - 1
	case excused, v.Environment:
		o.Attempts = c.Attempt - 1
		v = v.Then("then run: " + again)
	case v.State == Blocked || finding.Has(finding.List(r.Findings), finding.SecretInWork) || c.Attempt >= p.Job.Attempts:
		// Whoever reopens the task decides on fresh attempts.
		o.Status, o.Attempts = StatusBlocked, 0
		v = v.Offer(task.TryAgain, again+" --retry")
	default:
		v = v.Offer(task.TryAgain, again)
	}
	if o.Status != StatusOpen || v.State == Done {
		o.Excused = 0
	}
	return o, v.Then(decideReported(r))
}

// nextForBranch returns the next step for a task that closed with work on branch. A run cannot know
// whether that work is ready to merge, so the step points to the commands that do.
func nextForBranch(taskID, branch string) string {
	series, _ := worktree.TaskOfBranch(branch)
	if series != taskID { // A correction or a fix, which a recheck or CI must still pass.
		return fmt.Sprintf("see what %s still needs with: agentflow beads explain %s", branch, ui.Word(series))
	}
	return fmt.Sprintf("review the work, and merge %s once `agentflow status` lists it as ready; "+
		"then run: agentflow worktree retire %s (before the merge, add --keep-branch)", branch, ui.Word(series))
}

func hasFindings(r Result) bool { return report.CountFindings(r.Reported) > 0 }

// maxExcused is how many runs of one task the provider may end in mid-work before such runs use attempts.
const maxExcused = 5

// workerHadAPart reports whether the worker could have brought about the provider's failure, as by
// flooding it with requests. That takes an answer from the model. No worker can make a login expire.
func workerHadAPart(u *Usage) bool { return u != nil && !u.Unanswered && u.Stop != broker.LoginFailed }

// decideReported returns the next step for the findings and tasks that a run reported, or "".
func decideReported(r Result) string {
	switch {
	case len(r.Reported) == 0:
		return ""
	case task.IsDerivedID(r.Reported[0].ID, r.Task, task.Fix):
		return "have the writer pull the fix, " + r.Reported[0].ID
	}
	return "decide what was reported: agentflow review list " + ui.Word(r.Task)
}

// finalEvidence returns the evidence of a run that finished its work, or that reported findings.
func finalEvidence(p plan, v verdict.Verdict, work collected, r Result, secrets redact.Filter) *task.Evidence {
	e := &task.Evidence{Version: task.Version, Run: r.Run, Actor: p.Actor, Role: p.Job.Role, Says: workerSays(r.Report)}
	role := p.Job.Role.Traits()
	if role.Writes {
		e.Work = workLeft(p.series(), p.task.Flow.Series.Last, work.changes, secrets)
		e.Denied = sharedDenials(r, secrets)
		earlier := p.task.Flow.Task.Evidence
		e.Others = slices.DeleteFunc(withActor(earlier.Others, earlier.Actor), func(actor string) bool { return actor == p.Actor || actor == "" })
		for _, c := range r.Checks {
			if !c.Base {
				e.Checks = append(e.Checks, clipped(secrets.Redact(c.Command)))
			}
		}
	}
	if role.NeedsVerdict {
		e.Saw = work.reviewed
	}
	for _, signed := range r.Receipts {
		e.Receipts = append(e.Receipts, signed.Digest)
	}
	if v.ReviewHasFindings {
		e.Verdict = task.Findings
	} else if v.State == Done && work.worker.Approved {
		e.Verdict = task.Approved
	}
	return e
}

// unfinishedEvidence returns what a writer's task keeps of an attempt that changed
// something and did not close it. That is the actor's name, since a person may yet
// close the task as it is, and that actor must not review the work.
func unfinishedEvidence(p plan) *task.Evidence {
	if !p.Job.Role.Traits().Writes {
		return nil
	}
	e := p.task.Flow.Task.Evidence
	e.Version, e.Others = task.Version, withActor(e.Others, p.Actor)
	return &e
}

// withActor returns the different names among actors and actor, sorted.
func withActor(actors []string, actor string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(actors), actor))))
}

// workLeft returns the state of the series after this run. For work in place, the
// run's digests are added to those of earlier, the state before the run.
func workLeft(series string, earlier task.Work, changes workdir.Changes, secrets redact.Filter) task.Work {
	if c := changes.Commit; c != nil {
		return task.Work{Series: series, Branch: c.Branch, Commit: c.ID, Base: c.Base, Tree: changes.TreeID}
	}
	w := task.Work{Series: series, Files: map[string]string{}}
	maps.Copy(w.Files, earlier.Files)
	for _, f := range changes.Digests {
		// A name that must stay out of the graph leaves a digest that no file matches.
		w.Files[secrets.Withhold(f.Path)] = f.Digest
	}
	return w
}

func workerSays(r *Report) string {
	switch {
	case r == nil:
		return ""
	case r.Risks == "":
		return r.Summary
	}
	return strings.TrimSpace(r.Summary + task.RisksInSays + r.Risks)
}
