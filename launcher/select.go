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
	"agentflow/internal/task"
)

// A selectedTask is a task that the launch's actor may take.
type selectedTask struct {
	Task
	tracker Tracker
	// attemptsUsed counts the attempts before this one.
	attemptsUsed int
}

// selectTask reads the task, and refuses one that is not this actor's to take. It
// returns nil for a launch without a task.
func selectTask(ctx context.Context, o Options, workspace string) (*selectedTask, error) {
	switch {
	case o.Task == "":
		return nil, nil
	case o.Tracker == nil:
		return nil, errors.New("a task needs a tracker")
	case o.Actor == "" || strings.ContainsFunc(o.Actor, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return nil, finding.Finding{
			Code: finding.ActorInvalid, Problem: fmt.Sprintf("%q is not a usable actor name", o.Actor), Next: "pass a plain name with --actor",
		}
	}
	tracker := o.Tracker(workspace)
	t, err := tracker.Task(ctx, o.Task)
	if err != nil {
		return nil, err
	}
	if err := awaitsDecision(t); err != nil {
		return nil, err
	}
	selected := &selectedTask{Task: t, tracker: tracker, attemptsUsed: t.Attempts}
	if o.Retry {
		selected.attemptsUsed = 0
	}
	return selected, unavailable(t, o.Actor, o.Retry).Err()
}

// awaitsDecision refuses a finding, a proposal that nobody has accepted, and a
// review whose findings a person has yet to decide.
func awaitsDecision(t Task) error {
	i := t.Flow.Task
	_, err := i.Decision()
	f := finding.Finding{Code: finding.TaskUndecided, Next: "see what to decide with: agentflow review list " + ui.Word(t.ID)}
	switch {
	case err != nil, t.Status == StatusClosed:
		return err
	case i.Link.Kind == task.Finding:
		f.Problem = "is a finding, which a person decides and nobody runs"
	case i.Approval() == task.ApprovalPending, i.Approval() == task.ApprovalRefused:
		f.Problem = "is a proposal that nobody has accepted"
	case t.Flow.OpenFindings > 0:
		f.Problem = "has findings that a person must decide first"
	default:
		return nil
	}
	f.Problem = fmt.Sprintf("task %s (%s) %s", t.ID, t.Title, f.Problem)
	return f
}

// unavailable returns each reason why actor cannot claim the task now.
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
		add(finding.TaskTaken, fmt.Sprintf("is claimed by %q", t.Assignee), claimAdvice(t))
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
		add(finding.TaskBlocked, "waits for "+ui.Summarize(t.Blockers), "finish that first")
	}
	return out
}

// claimAdvice returns the next step for a task that is still claimed after recovery has run.
func claimAdvice(t Task) string {
	release := "bd unclaim " + ui.Word(t.ID) + " --if-assignee " + ui.Word(t.Assignee)
	if _, run := runid.SplitActor(t.Assignee); run != "" {
		return "wait for that run, or end it with: agentflow runs stop " + run + "; if no machine has its record any more, run: " + release
	}
	return "ask its holder or, if the claim is stale, run: " + release
}
