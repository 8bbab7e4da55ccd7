package status

import (
	"cmp"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
)

func mergeCommand(series *trackedSeries) string { return "git merge " + ui.Word(series.now.Ref) }

// noTarget is the readiness of every finished branch while HEAD is on none of the user's branches.
func (j *judge) noTarget() readiness {
	r := readiness{kind: unknown, reason: "HEAD is detached, on a task's branch or on a branch with no commit, so it is not known which work can be merged"}
	switch b := j.likelyTarget; {
	case b.Name == "":
		r.next.Advice = "check out the branch that you merge into"
	case b.Worktree != "" && fsutil.Exists(b.Worktree):
		r.next = explain.Request{Advice: "ask in the checkout of the branch that you merge into, as with", Command: "cd " + ui.Word(b.Worktree) + " && agentflow status"}
	default:
		r.next = explain.Request{Advice: "finish any rebase or bisect, and check out the branch that you merge into, as with", Command: "git switch " + ui.Word(b.Name)}
	}
	return r
}

// untried is the readiness of a branch whose merge git could not try.
func untried(err error) readiness {
	f := finding.From(err)[0]
	return readiness{unknown, "it is not known whether the merge would conflict: " + f.Problem, explain.Request{Advice: cmp.Or(f.Next, "remove that cause")}}
}

// withMergeAnyway completes a doubt with any conflict, and with the way to overrule the doubt.
func (j *judge) withMergeAnyway(series *trackedSeries, doubt readiness, trial git.MergeTrial) readiness {
	if trial.Tree == "" && trial.Err == nil {
		doubt.reason += "; " + j.conflicting(series, trial).reason
	}
	switch {
	case doubt.kind == unknown:
	case doubt.next.Command == "":
		doubt.next = explain.Request{Advice: "look at the branch and, to merge it anyway, run", Command: mergeCommand(series)}
	default:
		doubt.next.Advice = "merge it anyway with `" + mergeCommand(series) + "`, or " + doubt.next.Advice
	}
	return doubt
}

// conflicting is the readiness of a branch whose merge would conflict.
func (j *judge) conflicting(series *trackedSeries, trial git.MergeTrial) readiness {
	reason := "merging it into " + j.target + " would conflict"
	if len(trial.Conflicts) > 0 {
		reason += " in " + ui.Some(trial.Conflicts, 5)
	}
	if trial.Drivers {
		reason += ", or needs one of your merge drivers, which status does not run"
	}
	if join := j.resolvedBy(series); join != nil {
		reason += "; " + j.named(join.ID) + " holds this work, and merges cleanly"
		return readiness{conflict, reason, explain.Request{Advice: "if you accept that work, merge it instead with", Command: mergeCommand(join)}}
	}
	// After a squash of the work below it, a branch conflicts wherever it changed that work. A rebase does not.
	for _, base := range j.bases(series) {
		if j.absorbed(base)[base] && j.onBranchOf(series, base) {
			return readiness{conflict, reason + "; the work that it started from was merged in another form", j.rebaseFrom(series, base, j.target)}
		}
	}
	advice := "resolve that on the task's branch and commit; status then shows how to have the result proved. Start with"
	return readiness{conflict, reason, j.inWorktree(series, advice, "merge --no-edit "+ui.Word(j.target))}
}

// inWorktree returns the request to run git with args on the series' branch. If the branch has no
// worktree, the command borrows the user's checkout, and switches back.
func (j *judge) inWorktree(series *trackedSeries, advice, args string) explain.Request {
	b := j.branches[series.now.Ref]
	borrow := fmt.Sprintf("git switch %s && git %s && git switch %s", ui.Word(b.Name), args, ui.Word(j.target))
	switch {
	case !b.Local:
		return explain.Request{
			Advice:  "run `agentflow status` on the writer's machine, which has the branch, for the repair; to see what the merge would bring, run",
			Command: "git log " + ui.Word("HEAD.."+series.now.Ref),
		}
	case b.Worktree == "":
		return explain.Request{Advice: advice, Command: borrow}
	case !fsutil.Exists(b.Worktree):
		return explain.Request{Advice: advice, Command: "git worktree remove " + ui.Word(b.Worktree) + " && " + borrow}
	}
	return explain.Request{Advice: advice, Command: "git -C " + ui.Word(b.Worktree) + " " + args}
}

// change is inWorktree for a change to the branch's files, which must then be proved again.
func (j *judge) change(series *trackedSeries, advice, args string) explain.Request {
	again := j.proveAgain(series)
	if again.Command == "" || !j.branches[series.now.Ref].Local {
		return j.inWorktree(series, advice+" with", args)
	}
	r := j.inWorktree(series, advice+", and "+again.Advice, args)
	r.Command += " && " + again.Command
	return r
}

// rebase returns the request to move the series' own commits off the held work, and onto a branch or a commit.
func (j *judge) rebase(series *trackedSeries, held heldWork, onto string) explain.Request {
	if held.copied {
		return j.rebaseFrom(series, held.top.ID, onto)
	}
	for _, base := range j.bases(series) {
		if j.onBranchOf(series, base) {
			return j.rebaseFrom(series, base, onto)
		}
	}
	return j.proveAgain(series) // All of the branch's commits are its own, so nothing can be left behind.
}

func (j *judge) rebaseFrom(series *trackedSeries, base, onto string) explain.Request {
	return j.change(series, "move its own commits onto "+onto, fmt.Sprintf("rebase --onto %s %.12s", ui.Word(onto), base))
}

// source returns the name to give git for the series' present work.
func (j *judge) source(series *trackedSeries) string {
	return cmp.Or(series.now.Ref, fmt.Sprintf("%.12s", j.tip(series)))
}

// catchUp returns the request to bring the present work of another series into the branch.
func (j *judge) catchUp(series *trackedSeries, held heldWork) explain.Request {
	source := j.source(held.series)
	if j.onBranchOf(held.series, held.top.ID) {
		return j.change(series, "bring in the corrected work", "merge --no-edit "+ui.Word(source))
	}
	return j.rebase(series, held, source)
}

// seeToFirst returns the request for a branch that holds the work of other, which is not ready.
func seeToFirst(other *trackedSeries) explain.Request {
	if len(other.Tasks) == 0 {
		return explain.Request{Advice: "look at that work and, if you accept it, first run", Command: mergeCommand(other)}
	}
	return explain.Request{Advice: "see to that work first; for what it needs, run", Command: "agentflow beads explain " + ui.Word(other.ID)}
}

func relaunch(id, actor string) string {
	return fmt.Sprintf("bd update %[1]s --status open --assignee '' && agentflow launch %[1]s --actor %s --retry", ui.Word(id), ui.Word(actor))
}

// proveAgain returns the request to run the series' checks and reviews on its branch as it is. The
// request is empty if a task of the series was closed without a run.
//
// It relaunches the series' first task. A correction would fail unless its worker changed something.
func (j *judge) proveAgain(series *trackedSeries) explain.Request {
	if len(series.ByHand) > 0 || len(series.Tasks) == 0 {
		return explain.Request{}
	}
	first := series.Tasks[0]
	advice, steps := "have it proved again with", []string{relaunch(first.ID, first.Evidence.Actor)}
	for _, review := range j.lastReviews(series) {
		advice, steps = "have it proved and reviewed again with", append(steps, relaunch(review.ID, explain.Reviewer(j.graph, review)))
	}
	return explain.Request{Advice: advice, Command: strings.Join(steps, " && ")}
}

// recheck returns the request to review the series again. If the branch has moved, the request has it
// proved first, because a reviewer is given the proved commit.
func (j *judge) recheck(series *trackedSeries, review task.Task) explain.Request {
	if series.now.Ref != "" && len(series.ByHand) == 0 && !series.now.Work.Same(series.Work) {
		return j.proveAgain(series)
	}
	return explain.Request{Advice: "have it reviewed again with", Command: relaunch(review.ID, explain.Reviewer(j.graph, review))}
}
