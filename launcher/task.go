package launcher

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/runid"
)

// selectTask reads the task, and refuses one that is not this actor's to take.
func (l *launch) selectTask(ctx context.Context, workspace string) error {
	if l.Tracker == nil {
		return errors.New("a task needs a tracker")
	}
	if l.Actor == "" || strings.ContainsFunc(l.Actor, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return finding.Finding{Code: finding.ActorInvalid, Problem: fmt.Sprintf("%q is not a usable actor name", l.Actor), Next: "pass a plain name with --actor"}
	}
	l.tracker = l.Tracker(workspace)
	task, err := l.tracker.Task(ctx, l.Task)
	if err != nil {
		return err
	}
	l.task = &task
	if err := awaitsDecision(task); err != nil {
		return err
	}
	return unavailable(task, l.Actor, l.Retry).Err()
}

func unavailable(t Task, actor string, retry bool) (out finding.List) {
	id := ui.Word(t.ID)
	add := func(code, problem, next string) {
		out = append(out, finding.Finding{Code: code, Problem: fmt.Sprintf("task %s (%s) %s", t.ID, t.Title, problem), Next: next})
	}
	switch {
	case t.Status == StatusClosed:
		add(finding.TaskClosed, "is closed", "if there is more to do, run: bd reopen "+id+" && agentflow launch "+id+" --retry")
		return out
	case t.Status == StatusInProgress:
		add(finding.TaskTaken, fmt.Sprintf("is claimed by %q", t.Assignee),
			claimAdvice(t))
		return out
	case t.Status == StatusBlocked && !retry:
		add(finding.TaskBlocked, "is blocked", "see why with `agentflow beads explain "+id+"`, then run: agentflow launch "+id+" --retry")
	case t.Status != StatusOpen && t.Status != StatusBlocked:
		add(finding.TaskBlocked, "is "+t.Status+", not open", "if it is ready, run: bd update "+id+" --status open")
	}
	// A task keeps ACTOR/RUN when it is closed and reopened.
	if owner, _ := runid.SplitActor(t.Assignee); owner != "" && owner != actor && t.Assignee != actor {
		add(finding.TaskTaken, fmt.Sprintf("is assigned to %q, not to %q", owner, actor), "if that is you, pass --actor "+ui.Word(owner))
	}
	if len(t.Blockers) > 0 {
		add(finding.TaskBlocked, "waits for "+some(t.Blockers), "finish that first")
	}
	return out
}

// claimAdvice is for a claim that recovery has left standing.
func claimAdvice(t Task) string {
	release := "bd unclaim " + ui.Word(t.ID) + " --if-assignee " + ui.Word(t.Assignee)
	if _, run := runid.SplitActor(t.Assignee); run != "" {
		return "wait for that run, or end it with: agentflow runs stop " + run + "; if no machine has its record any more, run: " + release
	}
	return "ask its holder or, if the claim is stale, run: " + release
}

// attemptsUsed counts the attempts before this one.
func (l *launch) attemptsUsed() int {
	if l.task == nil || l.Retry {
		return 0
	}
	return l.task.Attempts
}

func (l *launch) checkAttempts() error {
	if used := l.attemptsUsed(); used >= l.job.Attempts {
		return finding.Finding{
			Code: finding.AttemptsUsed, Problem: fmt.Sprintf("task %s has used %d of %d attempts", l.Task, used, l.job.Attempts),
			Next: "for fresh attempts, run: agentflow launch " + ui.Word(l.Task) + " --retry",
		}
	}
	return nil
}
